// Norms that several frontends have. No backend sees them.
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
      {.name = "channel_groups", .attributes = "groups", .lower = lower_channel_groups},
      {.name = "local_energy", .attributes = "size", .lower = lower_local_energy},
  };
}

}  // namespace hexrun::base
