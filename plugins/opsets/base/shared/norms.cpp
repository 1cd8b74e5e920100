// Norms that several frontends have. No backend sees them.
#include <cmath>

#include "checks.hpp"

namespace hexrun::base {
namespace {

Term channelled_input(Node node, Builder builder) {
  require(node.input(0).rank() >= 2, "it needs channels, but gets ", node.input(0).type());
  return {builder, node.input(0)};
}

/// The largest element adds exactly 1 to the sum, which would round the small ones away. So a ramp
/// that is 1 there is taken out of each term, and summed apart.
Values lower_log_softmax(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const auto total = [&](const Term& terms) {
    return terms.reduced("reduce_sum", node.ints("axis"));
  };
  const Term shifted = x - x.reduced("reduce_max", node.ints("axis"));
  const Term ramp = (shifted + 1).apply("relu");
  return {shifted - (total(shifted.apply("exp") - ramp) + (total(ramp) - 1)).apply("log1p")};
}

/// The p-norm along `axes`, which are kept, and x over that norm, where zeros stay zeros.
///
/// A power can overflow or underflow where the norm does not. So x is first divided by a scale that
/// brings its largest element into a safe range. If it is there already, the scale is exactly 1.
Values lower_p_norm(Node node, Builder builder) {
  const hxr_dtype dtype = node.input(0).dtype();
  const Term x = is_float(dtype) ? in_floats({builder, node.input(0)})
                                 : Term(builder, node.input(0)).as(HXR_F64);
  const Dims axes = node.ints("axes");
  const double power = node.real("power");
  require(power >= 1, "its p must be positive");
  const auto within = [](const Term& size, double exponent) {
    return size.apply("clamp", {{"min", std::exp2(-exponent)}, {"max", std::exp2(exponent)}});
  };
  const double range = x.dtype() == HXR_F64 ? 1022 : 126;
  const Term largest = within(x.apply("abs").reduced("reduce_max", axes), range);
  const Term scale = largest / within(largest, range / 2 / power);
  const Term scaled = x / scale;
  const Term norm = power == 2   ? (scaled * scaled).reduced("reduce_sum", axes).apply("sqrt")
                    : power == 1 ? scaled.apply("abs").reduced("reduce_sum", axes)
                                 : scaled.apply("abs")
                                       .with("pow", power)
                                       .reduced("reduce_sum", axes)
                                       .with("pow", 1 / power);
  return {(norm * scale).as(dtype), (scaled / norm.with("max", std::exp2(-range))).as(dtype)};
}

/// Gives [batch, groups, channels of a group, the other axes].
Values lower_channel_groups(Node node, Builder builder) {
  const Term x = channelled_input(node, builder);
  require(node.integer("groups") > 0, "its groups must be positive");
  const Term groups = x.count(node.integer("groups"));
  return {x.reshaped({x.extent(0), groups, x.extent(1) / groups, x.extents(2, x.rank())})};
}

/// The mean of the squares in `size` neighbouring channels. It is a pooling, once the channels are
/// an axis of an image.
Values lower_local_energy(Node node, Builder builder) {
  const Term x = channelled_input(node, builder);
  const int64_t size = node.integer("size");
  require(size > 0, "its size must be positive");
  return {(x * x)
              .reshaped({x.extent(0), x.count(1), x.extent(1), x.volume(2, x.rank())})
              .with("average_pool", builder.ints({(size - 1) / 2, 0, size / 2, 0}),
                    {{"window", Shape{size, 1}},
                     {"strides", Shape{1, 1}},
                     {"dilations", Shape{1, 1}},
                     {"count_pads", true}})
              .reshaped({x.apply("shape")})};
}

}  // namespace

Ops norm_ops() {
  return {
      {.name = "log_softmax", .attributes = "axis", .lower = lower_log_softmax},
      {.name = "p_norm", .outputs = 2, .attributes = "axes power", .lower = lower_p_norm},
      {.name = "channel_groups", .attributes = "groups", .lower = lower_channel_groups},
      {.name = "local_energy", .attributes = "size", .lower = lower_local_energy},
  };
}

}  // namespace hexrun::base
