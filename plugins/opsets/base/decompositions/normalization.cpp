// Normalisations that several frontends have: the p-norm, and the parts of group norm and of
// local response normalisation (LRN).
#include <cmath>

#include "checks.hpp"

namespace hexrun::base {
namespace {

/// The p-norm along `axes`, which are kept, and x over that norm, where zeros stay zeros.
///
/// A power can overflow or underflow where the norm does not. So x is first divided by a scale that
/// brings its largest element into a safe range. If it is there already, the scale is exactly 1.
Values lower_p_norm(Node node, Builder builder) {
  const hxr_dtype dtype = node.input(0).dtype();
  const Term x = is_float(dtype) ? as_f32_or_f64({builder, node.input(0)})
                                 : Term(builder, node.input(0)).as(HXR_F64);
  const Dims axes = node.ints("axes");
  const double power = node.real("power");
  require(power >= 1, "the order p must be at least 1, but is ", Decimal{power});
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

/// Reshapes to [batch, groups, channels of a group, spatial axes...].
Values lower_channel_groups(Node node, Builder builder) {
  const Term x = input_with_channels(node, builder);
  require(node.integer("groups") > 0, "the number of groups must be positive, but is ",
          node.integer("groups"));
  const Term groups = x.count(node.integer("groups"));
  return {x.reshaped({x.extent(0), groups, x.extent(1) / groups, x.extents(2, x.rank())})};
}

/// Gives the mean of the squares in `size` neighbouring channels, for LRN. That is an average
/// pooling, once the channels are reshaped into a spatial axis.
Values lower_local_energy(Node node, Builder builder) {
  const Term x = input_with_channels(node, builder);
  const int64_t size = node.integer("size");
  require(size > 0, "the window size must be positive, but is ", size);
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

Ops normalization_ops() {
  return {
      {.name = "p_norm", .outputs = 2, .attributes = "axes power", .lower = lower_p_norm},
      {.name = "channel_groups", .attributes = "groups", .lower = lower_channel_groups},
      {.name = "local_energy", .attributes = "size", .lower = lower_local_energy},
  };
}

}  // namespace hexrun::base
