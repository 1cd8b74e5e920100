// Rewrites that remove copies: a concat of a split, two transposes, a cast back to f32, and a pad
// before a convolution.
#include "hexrun/sdk/loop_nest.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// concat(..., split(x)..., ...) becomes concat(..., x, ...), so a backend can write x in place.
Values rejoin_split(Node node, Builder builder) {
  Values parts = node.inputs();
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    const std::optional<Split> split = as<Split>(part->producer());
    if (!split || split->axis() != Concat(node).axis()) {
      continue;
    }
    const Values pieces = split->parts();
    const auto [after, unmatched] = std::mismatch(part, parts.end(), pieces.begin(), pieces.end());
    if (unmatched == pieces.end()) {
      *part = split->x();
      parts.erase(part + 1, after);
      return builder.copy(node, parts);
    }
  }
  return {};
}

/// Drops an identity transpose, and merges two in a row into one.
Values join_transposes(Node node, Builder builder) {
  const Transpose second(node);
  if (std::ranges::is_sorted(second.axes())) {
    return {second.x()};
  }
  const std::optional<Transpose> first = as<Transpose>(second.x().producer());
  if (!first) {
    return {};
  }
  return {Term(builder, first->x()).transposed(sdk::permuted(first->axes(), second.axes()))};
}

/// A cast to f32 reads a result from before it was narrowed, as any other operator does.
Values skip_narrowing(Node node, Builder /*builder*/) {
  const Node producer = Cast(node).x().producer();
  if (node.output().dtype() != HXR_F32 || !is(producer, OpKind::kNarrow)) {
    return {};
  }
  return {Cast(producer).x()};
}

/// Zeros around a convolution's input become its own pads.
Values fold_pad(Node node, Builder builder) {
  const Conv conv(node);
  Value padded;
  Value x;
  Value widths;
  const auto is_zero = [](Value fill) { return fill.scalar() == 0; };
  const auto pad = match_op(OpKind::kPad, match::any(x), match::constant(widths), is_zero);
  if (!match::inner(padded, pad)(conv.x()) || Pad(padded.producer()).mode() != PadMode::kConstant) {
    return {};
  }
  const Shape pads = widths.load().to_vector<int64_t>();
  Shape spatial;
  for (int64_t i = 0; i < std::ssize(pads); ++i) {
    const bool is_spatial = i % x.rank() >= 2;
    if (pads[i] < 0 || pads[i] > (is_spatial ? INT16_MAX : 0)) {
      return {};
    }
    if (is_spatial) {
      spatial.push_back(pads[i]);
    }
  }
  return builder.copy(
      node, {x, conv.weights(), Term(builder, conv.pads()) + builder.ints(spatial), conv.bias()});
}

}  // namespace

Rules data_movement_rules() {
  return {{OpKind::kConcat, rejoin_split},
          {OpKind::kTranspose, join_transposes},
          {OpKind::kCast, skip_narrowing},
          {OpKind::kConv, fold_pad}};
}

}  // namespace hexrun::base
