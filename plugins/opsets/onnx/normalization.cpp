// Operators that scale a tensor by its own statistics, or by stored ones.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// With `spatial=0`, the statistics have an entry for each element of an image.
Values lower_batch_norm(Node node, Builder builder) {
  supported_if(!node.flag("training_mode"), "training_mode is not implemented");
  const Term x(builder, node.input(0));
  const bool is_flat = !node.flag("spatial", true) && node.input(1).rank() > 1;
  const auto list = [&](size_t index) {
    const Term statistic(builder, node.input(index));
    return is_flat ? statistic.with("reshape", builder.ints({-1})) : statistic;
  };
  const Term result(
      builder, base::batch_norm(builder, is_flat ? x.apply("flatten", {{"axis", 1}}) : x, 1,
                                {list(1), list(2), list(3), list(4), node.real("epsilon", 1e-5F)}));
  return {is_flat ? result.reshaped({x.apply("shape")}) : result};
}

/// `stash_type` asks for statistics in at least single precision, which they always have.
Term standardized(Node node, const Term& x, int64_t first_axis, bool keep_mean = false) {
  return x.apply("layer_norm", {{"axes", range_of_axes(first_axis, x.rank())},
                                {"epsilon", node.real("epsilon", 1e-5F)},
                                {"keep_mean", keep_mean}});
}

Term scaled_and_shifted(const Term& x, Value scale, Value shift) {
  require_spreads(scale, x);
  if (!shift) {
    return x * scale;
  }
  require_spreads(shift, x);
  return x * scale + shift;
}

Values lower_layer_norm(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t axis = axis_of(node, -1);
  const Term y = scaled_and_shifted(standardized(node, x, axis), node.input(1), node.input(2));
  if (node.num_outputs() == 1) {
    return {y};
  }
  supported_if(node.integer("stash_type", 1) == 1, "statistics other than f32 are not implemented");
  const Shape axes = range_of_axes(axis, x.rank());
  const Term mean = x.reduced("reduce_mean", axes);
  const Term centred = x - mean;
  const Term variance = (centred * centred).reduced("reduce_mean", axes);
  const Term deviation = (variance + node.real("epsilon", 1e-5F)).apply("sqrt");
  return {y, mean.as(HXR_F32), (x.number(1) / deviation).as(HXR_F32)};
}

Values lower_rms_norm(Node node, Builder builder) {
  const Term unit = standardized(node, {builder, node.input(0)}, axis_of(node, -1), true);
  return {scaled_and_shifted(unit.as(node.input(1).dtype()), node.input(1), {})};
}

/// With the node's scale and bias, which lie along axis 1.
Term per_channel(Node node, Builder builder, const Term& x) {
  const auto spread = [&](size_t index) {
    require(node.input(index).rank() == 1, "its scale and bias must be lists");
    return Term(builder, node.input(index)).unsqueezed(range_of_axes(1, x.rank() - 1));
  };
  return scaled_and_shifted(x, spread(1), spread(2));
}

Term channelled_input(Node node, Builder builder) {
  require(node.input(0).rank() >= 2, "it needs channels, but gets ", node.input(0).type());
  return {builder, node.input(0)};
}

Values lower_instance_norm(Node node, Builder builder) {
  return {per_channel(node, builder, standardized(node, channelled_input(node, builder), 2))};
}

/// In version 18 the scale and the bias have an entry for each group, and later for each channel.
Values lower_group_norm(Node node, Builder builder) {
  const Term x = channelled_input(node, builder);
  const Term grouped =
      standardized(node, x.apply("channel_groups", {{"groups", node.integer("num_groups")}}), 2);
  if (node.version() < 21) {
    return {per_channel(node, builder, grouped).reshaped({x.apply("shape")})};
  }
  return {per_channel(node, builder, grouped.reshaped({x.apply("shape")}))};
}

/// A vector of zeros stays as it is.
Values lower_lp_norm(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Shape axes{axis_of(node, -1)};
  const int64_t power = node.integer("p", 2);
  require(power == 1 || power == 2, "its p must be 1 or 2");
  const Term norm = power == 1 ? x.apply("abs").reduced("reduce_sum", axes)
                               : (x * x).reduced("reduce_sum", axes).apply("sqrt");
  return {x / (norm + norm.with("equal", 0).as(x.dtype()))};
}

Values lower_lrn(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term energy = x.apply("local_energy", {{"size", node.integer("size")}});
  return {x / (energy * node.real("alpha", 1e-4F) + node.real("bias", 1))
                  .with("pow", node.real("beta", 0.75))};
}

/// Its epsilon is added to the deviation, and not to the variance.
Values lower_mean_variance_norm(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Shape axes = normalize_axes(node.ints("axes", {0, 2, 3}), x.rank());
  const Term centred = x - x.reduced("reduce_mean", axes);
  return {centred / ((centred * centred).reduced("reduce_mean", axes).apply("sqrt") +
                     node.real("epsilon", 1e-9F))};
}

Term log_softmax(const Term& x, int64_t axis) { return x.apply("log_softmax", {{"axis", axis}}); }

Term hardmax(const Term& x, int64_t axis) {
  const Term places = x.positions(axis).unsqueezed(range_of_axes(1, x.rank() - axis));
  return x.apply("arg_max", {{"axis", axis}}).with("equal", places).as(x.dtype());
}

Op line_norm(const char* name, Term (*function)(const Term&, int64_t)) {
  return {.name = name, .attributes = "axis", .lower = [=](Node node, Builder builder) {
            const int64_t axis = axis_of(node, node.version() < 13 ? 1 : -1);
            return Values{along_axis({builder, node.input(0)}, axis, node.version(), function)};
          }};
}

}  // namespace

Term softmax(const Term& x, int64_t axis) { return x.apply("softmax", {{"axis", axis}}); }

Term along_axis(const Term& x, int64_t axis, int64_t version,
                Term (*function)(const Term&, int64_t)) {
  if (version >= 13 || axis == x.rank() - 1) {
    return function(x, axis);
  }
  return function(x.apply("flatten", {{"axis", axis}}), 1).reshaped({x.apply("shape")});
}

Ops normalization_ops() {
  return {
      {.name = "BatchNormalization",
       .since = 7,
       .inputs = 5,
       .outputs = {1, 5},
       .attributes = "epsilon momentum spatial training_mode",
       .lower = lower_batch_norm},
      // Exporters wrote it before ONNX took it in, at version 17.
      {.name = "LayerNormalization",
       .inputs = {2, 3},
       .outputs = {1, 3},
       .attributes = "axis epsilon stash_type",
       .lower = lower_layer_norm},
      {.name = "RMSNormalization",
       .since = 23,
       .inputs = 2,
       .attributes = "axis epsilon stash_type",
       .lower = lower_rms_norm},
      {.name = "InstanceNormalization",
       .since = 6,
       .inputs = 3,
       .attributes = "epsilon",
       .lower = lower_instance_norm},
      {.name = "GroupNormalization",
       .since = 18,
       .inputs = 3,
       .attributes = "epsilon num_groups stash_type",
       .lower = lower_group_norm},
      {.name = "LpNormalization", .attributes = "axis p", .lower = lower_lp_norm},
      {.name = "LRN", .attributes = "alpha beta bias size", .lower = lower_lrn},
      {.name = "MeanVarianceNormalization",
       .since = 9,
       .attributes = "axes epsilon",
       .lower = lower_mean_variance_norm},
      line_norm("Hardmax", hardmax),
      line_norm("Softmax", softmax),
      line_norm("LogSoftmax", log_softmax),
  };
}

}  // namespace hexrun::onnx
