// Rewrites that remove copies: a concat of a split, two transposes, and a pad before a convolution.
#include "hexrun/sdk/loop_nest.hpp"
#include "rewrites/rules.hpp"

namespace hexrun::base {
namespace {

/// concat(..., split(x)..., ...) becomes concat(..., x, ...), so a backend can write x in place.
Values rejoin_split(Node node, Builder builder) {
  Values parts = node.inputs();
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    const Node split = part->producer();
    if (!split.is("split") || split.integer("axis") != node.integer("axis")) {
      continue;
    }
    const Values pieces = split.outputs();
    const auto [after, unmatched] = std::mismatch(part, parts.end(), pieces.begin(), pieces.end());
    if (unmatched == pieces.end()) {
      *part = split.input(0);
      parts.erase(part + 1, after);
      return builder.copy(node, parts);
    }
  }
  return {};
}

Values join_transposes(Node node, Builder builder) {
  const Node first = node.input(0).producer();
  if (std::ranges::is_sorted(node.ints("axes"))) {
    return node.inputs();
  }
  if (!first.is("transpose")) {
    return {};
  }
  const Shape axes = sdk::permuted(first.ints("axes"), node.ints("axes"));
  return {Term(builder, first.input(0)).transposed(axes)};
}

/// Zeros around a convolution's input become its own pads.
Values fold_pad(Node node, Builder builder) {
  Value padded;
  Value x;
  Value widths;
  const auto is_zero = [](Value fill) { return fill.scalar() == 0; };
  const auto pad = match::op("pad", match::any(x), match::constant(widths), is_zero);
  if (!match::inner(padded, pad)(node.input(0)) || padded.producer().string("mode") != "constant") {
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
  return builder.copy(node, {x, node.input(1), Term(builder, node.input(2)) + builder.ints(spatial),
                             node.input(3)});
}

}  // namespace

Rules data_movement_rules() {
  return {{"concat", rejoin_split}, {"transpose", join_transposes}, {"conv", fold_pad}};
}

}  // namespace hexrun::base
