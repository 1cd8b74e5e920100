// A GEMM micro-kernel's register tile: its accumulators, the multiplies that feed them, and the
// epilogue that stores them.
//
// A *method* is a way to multiply on some instruction set. It is a struct with
//
//   Input, Weight, Accumulator     the types of A, of B and of the sums
//   kKr                            the elements of K that one multiply takes in
//   Tile<Rows, Vectors, Panels>    `Rows` rows of `Panels` panels, each `Vectors` vectors wide
//
// A tile derives from `Accumulators`, and adds `accumulate<Count>(operands)`, which takes in
// `Count` elements of K. This file has the methods that suit any CPU, and `arch/` has the others.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_GEMM_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM_TILE_INL
#undef HEXRUN_CPU_GEMM_TILE_INL
#else
#define HEXRUN_CPU_GEMM_TILE_INL
#endif

#include "cpu/gemm/kernels.hpp"
#include "cpu/quantization/requantize-inl.hpp"
#include "cpu/runtime/typed_pointer.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Where a tile's next operands are: element `k` of each row of A, and that row of its first panel.
template <class Method, int Rows>
struct TileOperands {
  /// Unless the later panels' addresses are hidden, the compiler keeps one for each load, and
  /// spills.
  HWY_INLINE const typename Method::Weight* panel(int index) const {
    const auto* first = b + index * panel_stride;
    if (index > 0) {
      HEXRUN_KEEP_IN_REGISTER(first);
    }
    return first;
  }

  const typename Method::Input* const (&a)[Rows];
  int64_t k;
  const typename Method::Weight* b;
  int64_t panel_stride;
};

/// Where in C a tile goes. Only the last vector of each row may be partial.
struct TilePlace {
  int64_t row;
  int64_t column;
  int64_t last_vector_columns;
};

/// `Rows` x `Vectors` registers of sums. `Method::Accumulator` is `float` or `int32_t`.
template <class Method, int Rows, int Vectors>
class Accumulators {
  static constexpr bool kIsInteger = std::is_same_v<typename Method::Accumulator, int32_t>;
  using Sum = std::conditional_t<kIsInteger, IntegerVector, Vector>;

 public:
  static constexpr int kRows = Rows;

  /// A tile that sums in a narrow type sets this, and has `flush(elements)` called after at most
  /// about this many elements of K.
  static constexpr int64_t kFlushInterval = 0;

  /// Starts each sum at its bias, or at its zero-point compensation.
  HWY_INLINE Accumulators(const OutputStage& stage, int64_t column) {
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Sum first = initial_sum(stage, column + v * kLanes);
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        sums_[row][v] = first;
      }
    }
  }

  /// Applies the epilogue to the first `UsedRows` rows, and stores them.
  template <int UsedRows>
  HWY_INLINE void store_tile(const GemmArgs& args, TilePlace place) {
    if constexpr (kIsInteger) {
      if (args.requantization != nullptr) {
        return store_bytes_of<UsedRows>(args, place);
      }
    }
    Vector results[UsedRows * Vectors];
    const auto update = [&](const auto& change) HWY_ATTR __attribute__((always_inline)) {
      HEXRUN_UNROLL
      for (int i = 0; i < UsedRows * Vectors; ++i) {
        results[i] = change(results[i], i / Vectors, i % Vectors);
      }
    };
    const auto width = [&](int v) { return v + 1 < Vectors ? kLanes : place.last_vector_columns; };

    // Sums that are stored as int32 keep their bits, and share the floats' store.
    HEXRUN_UNROLL
    for (int i = 0; i < UsedRows * Vectors; ++i) {
      results[i] = hn::BitCast(kFloats, sums_[i / Vectors][i % Vectors]);
    }
    if (kIsInteger && args.c_type == HXR_F32) {
      update([&](Vector bits, int, int v) HWY_ATTR {
        return dequantize_sum(hn::BitCast(kIntegers, bits), args.output_stage,
                              place.column + v * kLanes);
      });
    }
    if (const ConstRows residual = args.residual; residual.data != nullptr) {
      const float* from = residual.data + place.row * residual.stride + place.column;
      update([&](Vector x, int row, int v) HWY_ATTR {
        return hn::Add(x, load(from + row * residual.stride + v * kLanes, width(v)));
      });
    }
    if (const float min = args.clamp.min; min > -kInfinity) {
      update([&](Vector x, int, int) HWY_ATTR { return at_least(splat(min), x); });
    }
    if (const float max = args.clamp.max; max < kInfinity) {
      update([&](Vector x, int, int) HWY_ATTR { return at_most(splat(max), x); });
    }
    const int64_t stride = args.c.stride;
    float* to = static_cast<float*>(args.c.data) + place.row * stride + place.column;
    update([&](Vector x, int row, int v) HWY_ATTR {
      store(x, to + row * stride + v * kLanes, width(v));
      return x;
    });
  }

 protected:
  Sum sums_[Rows][Vectors];

 private:
  template <int UsedRows>
  HWY_INLINE void store_bytes_of(const GemmArgs& args, TilePlace place) {
    const Requantization to = *args.requantization;
    const OutputStage stage = args.output_stage;
    const int64_t stride = args.c.stride;
    uint8_t* first = static_cast<uint8_t*>(args.c.data) + place.row * stride + place.column;
    const auto requantizer_at = [&](int v) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      const int64_t column = place.column + v * kLanes;
      return Requantizer(to, hn::Mul(load(stage.weight_scales + column), splat(stage.input_scale)),
                         load(stage.bias + column));
    };
    // With AVX2, a vector's bytes are only half of a store.
    if constexpr (HWY_TARGET == HWY_AVX2 && Vectors == 2) {
      if (HWY_LIKELY(place.last_vector_columns >= kLanes)) {
        const Requantizer both[] = {requantizer_at(0), requantizer_at(1)};
        const auto steps_at = [&](int i) HWY_ATTR HEXRUN_INLINE_LAMBDA {
          return both[i % 2].steps(hn::ConvertTo(kFloats, sums_[i / 2][i % 2]));
        };
        return store_steps<UsedRows, 2>(to, steps_at, {first, stride});
      }
    }
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      requantizer_at(v).template store<UsedRows>(
          [&](int row)
              HWY_ATTR HEXRUN_INLINE_LAMBDA { return hn::ConvertTo(kFloats, sums_[row][v]); },
          {first + v * kLanes, stride}, v + 1 < Vectors ? kLanes : place.last_vector_columns);
    }
  }

  static HWY_INLINE Sum initial_sum(const OutputStage& stage, int64_t column) {
    if constexpr (!kIsInteger) {
      return stage.bias != nullptr ? load(stage.bias + column) : hn::Zero(kFloats);
    } else if constexpr (sizeof(typename Method::Input) == 1) {
      return hn::Mul(hn::LoadU(kIntegers, stage.weight_sums + column),
                     hn::Set(kIntegers, -stage.input_zero_point));
    } else {
      return hn::Zero(kIntegers);
    }
  }

  static HWY_INLINE Vector dequantize_sum(IntegerVector sum, const OutputStage& stage,
                                          int64_t column) {
    const Vector scale = hn::Mul(load(stage.weight_scales + column), splat(stage.input_scale));
    return hn::MulAdd(hn::ConvertTo(kFloats, sum), scale, load(stage.bias + column));
  }
};

/// The outer-product method: KR elements of A are broadcast to every lane, and multiplied by a row
/// of B. `Multiply` has the three types, `kKr`, `broadcast(a)`, `load_weights(b)` and
/// `multiply_add(sum, a, b)`.
template <class Multiply>
struct Broadcast : Multiply {
  template <int Rows, int Vectors, int Panels>
  class Tile : public Accumulators<Multiply, Rows, Vectors * Panels> {
   public:
    HWY_INLINE Tile(const OutputStage& stage, int64_t column) : Tile::Accumulators(stage, column) {}

    template <int Count>
    HWY_INLINE void accumulate(const TileOperands<Broadcast, Rows>& at) {
      outer_products<Count, Vectors, Panels>(at, this->sums_);
    }
  };

  template <int Count, int Vectors, int Panels, class Method, int Rows, class Sum>
  static HWY_INLINE void outer_products(const TileOperands<Method, Rows>& at,
                                        Sum (&sums)[Rows][Vectors * Panels]) {
    constexpr int kKr = Multiply::kKr;
    HEXRUN_UNROLL
    for (int i = 0; i < Count / kKr * Panels; ++i) {
      const int step = i / Panels;
      const int panel = i % Panels;
      Sum b[Vectors];
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        b[v] = Multiply::load_weights(at.panel(panel) + (step * Vectors + v) * kLanes * kKr);
      }
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Sum a = Multiply::broadcast(at.a[row] + at.k, step * kKr);
        HEXRUN_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          Sum& sum = sums[row][panel * Vectors + v];
          sum = Multiply::multiply_add(sum, a, b[v]);
        }
      }
    }
  }
};

struct F32Multiply {
  using Input = float;
  using Weight = float;
  using Accumulator = float;
  static constexpr int kKr = 1;

  static HWY_INLINE Vector broadcast(const float* a, int index) { return splat(a[index]); }
  static HWY_INLINE Vector load_weights(const float* b) { return load(b); }
  static HWY_INLINE Vector multiply_add(Vector sum, Vector a, Vector b) {
    return HWY_NAMESPACE::multiply_add(sum, a, b);
  }
};

/// What the integer dot-product instructions share: each 32-bit lane of an operand holds KR
/// neighbours along K, whose products are added to that lane's sum.
template <class A, class B>
struct LaneDotProduct {
  using Input = A;
  using Weight = B;
  using Accumulator = int32_t;
  static constexpr int kKr = sizeof(int32_t) / sizeof(A);

  static HWY_INLINE IntegerVector broadcast(const A* a, int index) {
    int32_t lane = 0;
    __builtin_memcpy(&lane, a + index, sizeof lane);
    return hn::Set(kIntegers, lane);
  }

  static HWY_INLINE IntegerVector load_weights(const B* b) {
    return hn::LoadU(kIntegers, reinterpret_cast<const int32_t*>(b));
  }
};

/// A dot product in each lane by shifts and 32-bit multiplies, for any CPU.
template <class A, class B>
struct PortableDotProduct : LaneDotProduct<A, B> {
  static HWY_INLINE IntegerVector multiply_add(IntegerVector sum, IntegerVector a,
                                               IntegerVector b) {
    constexpr int kBits = 8 * sizeof(A);
    const IntegerVector a_mask = hn::Set(kIntegers, std::is_signed_v<A> ? -1 : (1 << kBits) - 1);
    for (int shift = 0; shift < 32; shift += kBits) {
      const auto signed_element = [shift](IntegerVector lanes) HWY_ATTR {
        return hn::ShiftRight<32 - kBits>(hn::ShiftLeftSame(lanes, shift));
      };
      sum = hn::Add(sum, hn::Mul(hn::And(signed_element(a), a_mask), signed_element(b)));
    }
    return sum;
  }
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
