// The identity of each `base` operator as an enumerator, so that a mistyped name does not compile.
//
//   if (is(node, OpKind::kConv, OpKind::kConvTranspose)) { ... }
//   switch (op_kind(node)) { case OpKind::kMatMul: ... }
//
// All the activations share `OpKind::kActivation`, and `ActivationKind` tells them apart.
#pragma once

#include "hexrun/base/activations.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

enum class OpKind : uint8_t {
  // Functions of one element, other than the activations.
  kNeg,
  kAbs,
  kFloor,
  kCeil,
  kRound,
  kRoundAway,
  kSin,
  kCos,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kErf,
  kNot,

  // Functions of two or three elements.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMod,
  kPow,
  kMax,
  kMin,
  kAtan2,
  kEqual,
  kLess,
  kLessEqual,
  kAnd,
  kOr,
  kBitAnd,
  kBitOr,
  kBitXor,
  kShiftLeft,
  kShiftRight,
  kPrelu,
  kWhere,

  // Conversions between types.
  kCast,
  kBitCast,
  kNarrow,
  kQuantize,
  kDequantize,

  // Shapes and data movement.
  kShape,
  kReshape,
  kFlatten,
  kSqueeze,
  kUnsqueeze,
  kTranspose,
  kExpand,
  kConcat,
  kSplit,
  kSlice,
  kUpdateSlice,
  kPad,

  // Indexing and searching.
  kGather,
  kGatherElements,
  kGatherNd,
  kScatterElements,
  kScatterNd,
  kArgMax,
  kTopK,
  kNonZero,
  kUnique,
  kIota,
  kRandom,

  // Reductions, scans and normalisations.
  kReduceSum,
  kReduceMean,
  kReduceProd,
  kReduceMax,
  kReduceMin,
  kCumSum,
  kCumProd,
  kCumLogSumExp,
  kSoftmax,
  kLogSoftmax,
  kLayerNorm,

  // Layers.
  kMatMul,
  kQuantizedMatMul,
  kConv,
  kConvTranspose,
  kQuantizedConv,
  kMaxPool,
  kArgMaxPool,
  kAveragePool,
  kSamePads,
  kResize,
  kRoiAlign,
  kSample,
  kDft,
  kFft,
  kAttention,
  kRecurrent,
  kGeneralRecurrent,

  // Language models.
  kCachedAttention,
  kRotary,
  kBlockMatMul,
  kBlockDequantize,

  /// Any row of `kActivations`.
  kActivation,

  /// A null node, an operator of another op set, or a helper that only frontends use.
  kOther,
};

struct OpName {
  OpKind kind;
  std::string_view name;  ///< A literal, so its data ends in NUL.
};

/// The rows are in the order of `OpKind`, up to `kActivation`.
inline constexpr auto kOpNames = std::to_array<OpName>({
    {OpKind::kNeg, "neg"},
    {OpKind::kAbs, "abs"},
    {OpKind::kFloor, "floor"},
    {OpKind::kCeil, "ceil"},
    {OpKind::kRound, "round"},
    {OpKind::kRoundAway, "round_away"},
    {OpKind::kSin, "sin"},
    {OpKind::kCos, "cos"},
    {OpKind::kSqrt, "sqrt"},
    {OpKind::kExp, "exp"},
    {OpKind::kExpm1, "expm1"},
    {OpKind::kLog, "log"},
    {OpKind::kLog1p, "log1p"},
    {OpKind::kErf, "erf"},
    {OpKind::kNot, "not"},
    {OpKind::kAdd, "add"},
    {OpKind::kSub, "sub"},
    {OpKind::kMul, "mul"},
    {OpKind::kDiv, "div"},
    {OpKind::kMod, "mod"},
    {OpKind::kPow, "pow"},
    {OpKind::kMax, "max"},
    {OpKind::kMin, "min"},
    {OpKind::kAtan2, "atan2"},
    {OpKind::kEqual, "equal"},
    {OpKind::kLess, "less"},
    {OpKind::kLessEqual, "less_equal"},
    {OpKind::kAnd, "and"},
    {OpKind::kOr, "or"},
    {OpKind::kBitAnd, "bit_and"},
    {OpKind::kBitOr, "bit_or"},
    {OpKind::kBitXor, "bit_xor"},
    {OpKind::kShiftLeft, "shift_left"},
    {OpKind::kShiftRight, "shift_right"},
    {OpKind::kPrelu, "prelu"},
    {OpKind::kWhere, "where"},
    {OpKind::kCast, "cast"},
    {OpKind::kBitCast, "bit_cast"},
    {OpKind::kNarrow, "narrow"},
    {OpKind::kQuantize, "quantize"},
    {OpKind::kDequantize, "dequantize"},
    {OpKind::kShape, "shape"},
    {OpKind::kReshape, "reshape"},
    {OpKind::kFlatten, "flatten"},
    {OpKind::kSqueeze, "squeeze"},
    {OpKind::kUnsqueeze, "unsqueeze"},
    {OpKind::kTranspose, "transpose"},
    {OpKind::kExpand, "expand"},
    {OpKind::kConcat, "concat"},
    {OpKind::kSplit, "split"},
    {OpKind::kSlice, "slice"},
    {OpKind::kUpdateSlice, "update_slice"},
    {OpKind::kPad, "pad"},
    {OpKind::kGather, "gather"},
    {OpKind::kGatherElements, "gather_elements"},
    {OpKind::kGatherNd, "gather_nd"},
    {OpKind::kScatterElements, "scatter_elements"},
    {OpKind::kScatterNd, "scatter_nd"},
    {OpKind::kArgMax, "arg_max"},
    {OpKind::kTopK, "top_k"},
    {OpKind::kNonZero, "non_zero"},
    {OpKind::kUnique, "unique"},
    {OpKind::kIota, "iota"},
    {OpKind::kRandom, "random"},
    {OpKind::kReduceSum, "reduce_sum"},
    {OpKind::kReduceMean, "reduce_mean"},
    {OpKind::kReduceProd, "reduce_prod"},
    {OpKind::kReduceMax, "reduce_max"},
    {OpKind::kReduceMin, "reduce_min"},
    {OpKind::kCumSum, "cum_sum"},
    {OpKind::kCumProd, "cum_prod"},
    {OpKind::kCumLogSumExp, "cum_log_sum_exp"},
    {OpKind::kSoftmax, "softmax"},
    {OpKind::kLogSoftmax, "log_softmax"},
    {OpKind::kLayerNorm, "layer_norm"},
    {OpKind::kMatMul, "matmul"},
    {OpKind::kQuantizedMatMul, "quantized_matmul"},
    {OpKind::kConv, "conv"},
    {OpKind::kConvTranspose, "conv_transpose"},
    {OpKind::kQuantizedConv, "quantized_conv"},
    {OpKind::kMaxPool, "max_pool"},
    {OpKind::kArgMaxPool, "arg_max_pool"},
    {OpKind::kAveragePool, "average_pool"},
    {OpKind::kSamePads, "same_pads"},
    {OpKind::kResize, "resize"},
    {OpKind::kRoiAlign, "roi_align"},
    {OpKind::kSample, "sample"},
    {OpKind::kDft, "dft"},
    {OpKind::kFft, "fft"},
    {OpKind::kAttention, "attention"},
    {OpKind::kRecurrent, "recurrent"},
    {OpKind::kGeneralRecurrent, "general_recurrent"},
    {OpKind::kCachedAttention, "cached_attention"},
    {OpKind::kRotary, "rotary"},
    {OpKind::kBlockMatMul, "block_matmul"},
    {OpKind::kBlockDequantize, "block_dequantize"},
});

static_assert(is_in_enum_order(kOpNames));
static_assert(kOpNames.size() == static_cast<size_t>(OpKind::kActivation));

/// Returns the operator's name in the `base` op set. `kActivation` and `kOther` have none, and
/// give an empty string.
constexpr const char* op_name(OpKind kind) {
  return kind < OpKind::kActivation ? kOpNames[static_cast<size_t>(kind)].name.data() : "";
}

/// This form suits a backend's `knows`, which has a domain and a name but no node.
constexpr OpKind op_kind(std::string_view domain, std::string_view name) {
  if (domain != "base") {
    return OpKind::kOther;
  }
  for (const OpName& row : kOpNames) {
    if (row.name == name) {
      return row.kind;
    }
  }
  return activation_kind(name) ? OpKind::kActivation : OpKind::kOther;
}

inline OpKind op_kind(sdk::Node node) {
  return node ? op_kind(node.get()->domain, node.op()) : OpKind::kOther;
}

/// Returns nothing for a null node, and for one that is not an activation.
inline std::optional<ActivationKind> activation_kind(sdk::Node node) {
  const bool is_base = node && std::string_view(node.get()->domain) == "base";
  return is_base ? activation_kind(node.op()) : std::nullopt;
}

/// The node may be null.
inline bool is(sdk::Node node, OpKind kind) {
  return kind < OpKind::kActivation ? node.is(op_name(kind)) : op_kind(node) == kind;
}

inline bool is(sdk::Node node, ActivationKind kind) { return node.is(op_name(kind)); }

/// Returns whether the node is any of several operators or activations.
template <class First, class Second, class... Others>
bool is(sdk::Node node, First first, Second second, Others... others) {
  return is(node, first) || is(node, second, others...);
}

}  // namespace hexrun::base
