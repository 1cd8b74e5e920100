// The micro-kernels of functions of one float and of two, and the lists of them.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ELEMENTWISE_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ELEMENTWISE_KERNELS_INL
#undef HEXRUN_CPU_ELEMENTWISE_KERNELS_INL
#else
#define HEXRUN_CPU_ELEMENTWISE_KERNELS_INL
#endif

#include "cpu/elementwise/activations-inl.hpp"
#include "cpu/elementwise/typed-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

template <Vector (*Function)(Vector)>
void unary(UnaryParameters /*parameters*/, Extent extent, ConstRows input, Rows output) {
  map_rows(extent, input, output, [](Vector x) HWY_ATTR { return Function(x); });
}

template <Vector (*Function)(Vector x, Vector alpha, Vector beta)>
void parametric_unary(UnaryParameters parameters, Extent extent, ConstRows input, Rows output) {
  const Vector alpha = splat(parameters.alpha);
  const Vector beta = splat(parameters.beta);
  map_rows(extent, input, output, [=](Vector x) HWY_ATTR { return Function(x, alpha, beta); });
}

/// Returns a function that gives each vector of an operand's row.
template <bool IsBroadcast>
HWY_INLINE auto row_reader(ConstRows rows, int64_t row) {
  const float* first = rows.data + row * rows.stride;
  return [first, repeated = splat(*first)](int64_t i, int64_t count)
             HWY_ATTR { return IsBroadcast ? repeated : load(first + i, count); };
}

template <Vector (*Function)(Vector, Vector), bool RepeatsA, bool RepeatsB>
HWY_INLINE void binary_rows(Extent extent, ConstRows a, ConstRows b, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto first = row_reader<RepeatsA>(a, row);
    const auto second = row_reader<RepeatsB>(b, row);
    fill_row(output.data + row * output.stride, extent.columns,
             [=](int64_t i, int64_t count)
                 HWY_ATTR { return Function(first(i, count), second(i, count)); });
  }
}

template <Vector (*Function)(Vector, Vector)>
void binary(Extent extent, BinaryOperand a, BinaryOperand b, Rows output) {
  if (a.is_broadcast) {
    b.is_broadcast ? binary_rows<Function, true, true>(extent, a.rows, b.rows, output)
                   : binary_rows<Function, true, false>(extent, a.rows, b.rows, output);
  } else {
    b.is_broadcast ? binary_rows<Function, false, true>(extent, a.rows, b.rows, output)
                   : binary_rows<Function, false, false>(extent, a.rows, b.rows, output);
  }
}

/// An integer has no -0, and adding 0 takes that away.
HWY_INLINE Vector fake_quantize(Vector x, Vector scale, Vector least) {
  const Vector steps = hn::Round(divide_and_saturate(x, scale, least, hn::Add(least, splat(255))));
  return hn::Mul(hn::Add(steps, hn::Zero(kFloats)), scale);
}

/// Rounds ties away from 0. Adding a whole 0.5 would round the largest float under 0.5 up.
HWY_INLINE Vector round_away(Vector x) {
  constexpr float kUnderHalf = 0x1.fffffep-2F;
  return hn::Trunc(hn::Add(x, hn::CopySign(splat(kUnderHalf), x)));
}

HWY_INLINE Vector round_to_even(Vector x) { return hn::CopySign(hn::Round(x), x); }
HWY_INLINE Vector round_downward(Vector x) { return hn::CopySign(hn::Floor(x), x); }
HWY_INLINE Vector round_upward(Vector x) { return hn::CopySign(hn::Ceil(x), x); }
HWY_INLINE Vector negate(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector magnitude(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector square_root(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector add(Vector a, Vector b) { return hn::Add(a, b); }
HWY_INLINE Vector subtract(Vector a, Vector b) { return hn::Sub(a, b); }
HWY_INLINE Vector multiply(Vector a, Vector b) { return hn::Mul(a, b); }
HWY_INLINE Vector divide(Vector a, Vector b) { return hn::Div(a, b); }

HWY_INLINE Vector prelu(Vector x, Vector slope) {
  return hn::IfThenElse(hn::Lt(x, hn::Zero(kFloats)), hn::Mul(x, slope), x);
}

template <size_t... Row>
constexpr auto activation_kernels(std::index_sequence<Row...> /*rows*/) {
  return std::array<UnaryKernel, sizeof...(Row)>{
      parametric_unary<activate<base::kActivations[Row].kind>>...};
}

inline constexpr auto kActivationKernels =
    activation_kernels(std::make_index_sequence<base::kActivations.size()>());

inline constexpr auto kUnaryRows = std::to_array<ElementwiseRow<UnaryKernel>>({
    {base::OpKind::kNeg, unary<negate>},
    {base::OpKind::kAbs, unary<magnitude>},
    {base::OpKind::kRoundAway, unary<round_away>},
    {base::OpKind::kRound, unary<round_to_even>},
    {base::OpKind::kFloor, unary<round_downward>},
    {base::OpKind::kCeil, unary<round_upward>},
    {base::OpKind::kSqrt, unary<square_root>},
    {base::OpKind::kExp, unary<exponential>},
    {base::OpKind::kExpm1, unary<exponential_minus_one>},
    {base::OpKind::kLog, unary<logarithm>},
    {base::OpKind::kLog1p, unary<logarithm_of_one_plus>},
    {base::OpKind::kErf, unary<error_function>},
});

inline constexpr auto kBinaryRows = std::to_array<ElementwiseRow<BinaryKernel>>({
    {base::OpKind::kAdd, binary<add>},
    {base::OpKind::kSub, binary<subtract>},
    {base::OpKind::kMul, binary<multiply>},
    {base::OpKind::kDiv, binary<divide>},
    {base::OpKind::kMax, binary<maximum>},
    {base::OpKind::kMin, binary<minimum>},
    {base::OpKind::kPrelu, binary<prelu>},
});

extern constexpr ElementwiseKernels kElementwiseKernels{
    .activations = kActivationKernels,
    .unary = kUnaryRows,
    .binary = kBinaryRows,
    .typed = kTypedRows,
    .fake_quantize = parametric_unary<fake_quantize>,
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
