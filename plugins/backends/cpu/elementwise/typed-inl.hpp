// The elementwise micro-kernels for any types: comparisons, logic, integer arithmetic, doubles,
// `where` and casts. Each is a function of plain numbers in a loop that the compiler vectorises.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ELEMENTWISE_TYPED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ELEMENTWISE_TYPED_INL
#undef HEXRUN_CPU_ELEMENTWISE_TYPED_INL
#else
#define HEXRUN_CPU_ELEMENTWISE_TYPED_INL
#endif

#include "common/arithmetic.hpp"
#include "cpu/elementwise/kernels.hpp"
#include "cpu/elementwise/transcendentals.hpp"
#include "cpu/runtime/typed_pointer.hpp"
#include "cpu/simd/vector-inl.hpp"
#include "internal/float16.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Makes the table's row from a function of arrays.
template <auto Arrays>
struct TypedRowOf;

template <class Out, class... In, void (*Arrays)(int64_t count, Out*, const In*...)>
struct TypedRowOf<Arrays> {
  static constexpr TypedRow named(base::OpKind op) {
    return {op, std::array{element_dtype<In>()...}.back(), element_dtype<Out>(), run};
  }

  static void run(Extent extent, const RowsOf<const void>* inputs, RowsOf<void> output) {
    run_rows(extent, inputs, output, std::index_sequence_for<In...>());
  }

  template <size_t... Index>
  static HWY_INLINE void run_rows(Extent extent, const RowsOf<const void>* inputs,
                                  RowsOf<void> output, std::index_sequence<Index...> /*operands*/) {
    for (int64_t row = 0; row < extent.rows; ++row) {
      Arrays(extent.columns, static_cast<Out*>(output.data) + row * output.stride,
             static_cast<const In*>(inputs[Index].data) + row * inputs[Index].stride...);
    }
  }
};

template <class Function, class Out, class... In>
HWY_INLINE void simd_arrays(int64_t count, Out* to, const In*... from) {
  HEXRUN_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<Out>(Function()(from[i]...));
  }
}

/// For a function that may throw, or that calls the C library.
template <class Function, class Out, class... In>
HWY_INLINE void scalar_arrays(int64_t count, Out* to, const In*... from) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<Out>(Function()(from[i]...));
  }
}

/// For the functions of `transcendentals.hpp`.
template <class Function, class... In>
void arrays_with_exceptions(int64_t count, float* to, const In*... from) {
  // A byte makes the compiler interleave four vectors of floats, which hides their latency.
  uint8_t exceptions = 0;
#pragma omp simd reduction(| : exceptions)
  for (int64_t i = 0; i < count; ++i) {
    to[i] = Function::quick(from[i]...);
    exceptions |= Function::is_ordinary(from[i]...) ? 0 : 1;
  }
  for (int64_t i = 0; exceptions != 0 && i < count; ++i) {
    if (!Function::is_ordinary(from[i]...)) {
      to[i] = Function::exact(from[i]...);
    }
  }
}

/// Indices are small and positive, so their quotient in doubles is exact. That has a vector
/// instruction, which a quotient of integers lacks.
template <bool IsRemainder, class T>
void divide_integers(int64_t count, T* to, const T* a, const T* b) {
  uint64_t bits = 0;
#pragma omp simd reduction(| : bits)
  for (int64_t i = 0; i < count; ++i) {
    bits |= static_cast<uint64_t>(a[i]) | (static_cast<uint64_t>(b[i]) - 1);
  }
  if (bits >> 30 != 0) {
    std::transform(a, a + count, b, to, IsRemainder ? base::modulo<T> : base::divide<T>);
    return;
  }
  HEXRUN_SIMD_LOOP
  for (int64_t i = 0; i < count; ++i) {
    const auto dividend = static_cast<int32_t>(a[i]);
    const auto divisor = static_cast<int32_t>(b[i]);
    const auto quotient = static_cast<int32_t>(static_cast<double>(dividend) / divisor);
    to[i] = static_cast<T>(IsRemainder ? dividend - quotient * divisor : quotient);
  }
}

/// The functions are lambdas with no captures.
template <class Out, class... In, class Function>
constexpr TypedRow simd_row(base::OpKind op, Function /*stateless*/) {
  return TypedRowOf<simd_arrays<Function, Out, In...>>::named(op);
}

template <class Out, class... In, class Function>
constexpr TypedRow scalar_row(base::OpKind op, Function /*stateless*/) {
  return TypedRowOf<scalar_arrays<Function, Out, In...>>::named(op);
}

template <class T>
constexpr auto comparison_rows() {
  using enum base::OpKind;
  return std::array{simd_row<Flag, T, T>(kEqual, std::equal_to()),
                    simd_row<Flag, T, T>(kLess, std::less()),
                    simd_row<Flag, T, T>(kLessEqual, std::less_equal())};
}

template <class T>
constexpr auto arithmetic_rows() {
  using base::wrapping;
  using enum base::OpKind;
  return std::array{
      simd_row<T, T>(kNeg, [](T x) { return -wrapping(x); }),
      simd_row<T, T>(kAbs, [](T x) { return x > 0 ? wrapping(x) : 0 - wrapping(x); }),
      simd_row<T, T, T>(kAdd, [](T a, T b) { return wrapping(a) + wrapping(b); }),
      simd_row<T, T, T>(kSub, [](T a, T b) { return wrapping(a) - wrapping(b); }),
      simd_row<T, T, T>(kMul, [](T a, T b) { return wrapping(a) * wrapping(b); }),
      simd_row<T, T, T>(kMax, [](T a, T b) { return (std::isnan(a) | (a > b)) ? a : b; }),
      simd_row<T, T, T>(kMin, [](T a, T b) { return (std::isnan(a) | (a < b)) ? a : b; }),
      scalar_row<T, T, T>(kPow, [](T a, T b) { return base::power(a, b); }),
  };
}

template <class T>
constexpr auto integer_rows() {
  using enum base::OpKind;
  const std::array own{
      TypedRowOf<divide_integers<false, T>>::named(kDiv),
      TypedRowOf<divide_integers<true, T>>::named(kMod),
      simd_row<T, T, T>(kBitAnd, std::bit_and()),
      simd_row<T, T, T>(kBitOr, std::bit_or()),
      simd_row<T, T, T>(kBitXor, std::bit_xor()),
      scalar_row<T, T, T>(kShiftLeft, [](T a, T b) { return base::shift<true>(a, b); }),
      scalar_row<T, T, T>(kShiftRight, [](T a, T b) { return base::shift<false>(a, b); }),
  };
  return joined(own, arithmetic_rows<T>(), comparison_rows<T>());
}

constexpr auto float_rows() {
  using enum base::OpKind;
  const std::array own{
      TypedRowOf<arrays_with_exceptions<Sine<0>, float>>::named(kSin),
      TypedRowOf<arrays_with_exceptions<Sine<1>, float>>::named(kCos),
      TypedRowOf<arrays_with_exceptions<Arctangent, float, float>>::named(kAtan2),
      TypedRowOf<arrays_with_exceptions<Power, float, float>>::named(kPow),
      scalar_row<float, float, float>(kMod, [](float a, float b) { return base::modulo(a, b); }),
  };
  return joined(own, comparison_rows<float>());
}

constexpr auto double_rows() {
  using enum base::OpKind;
  const auto of_library = [](base::OpKind op, auto function) {
    return scalar_row<double, double>(op, function);
  };
  const std::array own{
      simd_row<double, double, double>(kDiv, std::divides()),
      scalar_row<double, double, double>(kMod,
                                         [](double a, double b) { return base::modulo(a, b); }),
      of_library(kFloor, [](double x) { return std::floor(x); }),
      of_library(kCeil, [](double x) { return std::ceil(x); }),
      of_library(kRound, [](double x) { return std::nearbyint(x); }),
      of_library(kSqrt, [](double x) { return std::sqrt(x); }),
      of_library(kExp, [](double x) { return std::exp(x); }),
      of_library(kLog, [](double x) { return std::log(x); }),
      of_library(kSin, [](double x) { return std::sin(x); }),
      of_library(kCos, [](double x) { return std::cos(x); }),
  };
  return joined(own, arithmetic_rows<double>(), comparison_rows<double>());
}

HWY_INLINE bool is_set(Flag flag) { return flag != Flag{}; }

constexpr auto logic_rows() {
  using enum base::OpKind;
  return std::array{
      simd_row<Flag, Flag>(kNot, [](Flag x) HWY_ATTR { return !is_set(x); }),
      simd_row<Flag, Flag, Flag>(kAnd,
                                 [](Flag a, Flag b) HWY_ATTR { return is_set(a) & is_set(b); }),
      simd_row<Flag, Flag, Flag>(kOr,
                                 [](Flag a, Flag b) HWY_ATTR { return is_set(a) | is_set(b); }),
      simd_row<Flag, Flag, Flag>(kEqual,
                                 [](Flag a, Flag b) HWY_ATTR { return is_set(a) == is_set(b); }),
  };
}

/// These only move bits, so the row of an unsigned integer serves every type of its size.
template <class Bits>
constexpr auto moving_rows() {
  const auto choose = [](Flag condition, Bits a, Bits b)
                          HWY_ATTR { return is_set(condition) ? a : b; };
  return std::array{simd_row<Bits, Flag, Bits, Bits>(base::OpKind::kWhere, choose),
                    simd_row<Bits, Bits>(base::OpKind::kBitCast, [](Bits x) { return x; })};
}

/// Returns an arithmetic type that holds the element exactly.
template <class T>
HWY_INLINE auto as_number(T x) {
  if constexpr (std::is_same_v<T, Flag>) {
    return static_cast<uint8_t>(is_set(x));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return x;
  } else {
    return decode_float16(element_dtype<T>(), x.bits);
  }
}

template <class To, class Number>
HWY_INLINE To from_number(Number x) {
  if constexpr (std::is_same_v<To, Flag>) {
    return static_cast<Flag>(x != 0);
  } else if constexpr (std::is_arithmetic_v<To>) {
    return convert<To>(x);
  } else if constexpr (std::is_same_v<Number, float>) {
    return {std::is_same_v<To, Float16> ? float_to_f16(x) : float_to_bf16(x)};
  } else {
    return {encode_float16(element_dtype<To>(), static_cast<double>(x))};
  }
}

/// Converts whole vectors between f16 and f32 where the CPU can, and returns the elements done.
template <class To, class From>
HWY_INLINE int64_t cast_in_hardware([[maybe_unused]] int64_t count, [[maybe_unused]] To* to,
                                    [[maybe_unused]] const From* from) {
  int64_t i = 0;
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || HWY_TARGET == HWY_NEON
  const hn::Rebind<hwy::float16_t, Floats> halves;
  if constexpr (std::is_same_v<From, Float16> && std::is_same_v<To, float>) {
    for (; i + kLanes <= count; i += kLanes) {
      const auto* narrow = reinterpret_cast<const hwy::float16_t*>(from + i);
      store(hn::PromoteTo(kFloats, hn::LoadU(halves, narrow)), to + i);
    }
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, Float16>) {
    for (; i + kLanes <= count; i += kLanes) {
      hn::StoreU(hn::DemoteTo(halves, load(from + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(to + i));
    }
  }
#endif
  return i;
}

template <class To, class From>
HWY_INLINE void cast_arrays(int64_t count, To* __restrict to, const From* __restrict from) {
  const int64_t done = cast_in_hardware(count, to, from);
  HEXRUN_SIMD_LOOP
  for (int64_t i = done; i < count; ++i) {
    to[i] = from_number<To>(as_number(from[i]));
  }
}

/// From each of the types to each.
template <class... Types>
struct CastRows {
  template <class To>
  static constexpr std::array kTo{
      TypedRowOf<cast_arrays<To, Types>>::named(base::OpKind::kCast)...};
  static constexpr auto kAll = joined(kTo<Types>...);
};

inline constexpr auto kTypedRows = joined(
    float_rows(), logic_rows(), integer_rows<int64_t>(), integer_rows<int32_t>(),
    integer_rows<uint8_t>(), comparison_rows<int8_t>(), double_rows(), moving_rows<uint8_t>(),
    moving_rows<uint16_t>(), moving_rows<uint32_t>(), moving_rows<uint64_t>(),
    CastRows<Flag, uint8_t, int8_t, int32_t, int64_t, Float16, BFloat16, float, double>::kAll);

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
