// Batch, layer, RMS, instance, group, Lp, local-response and mean-variance normalisation.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// `stash_type` asks for statistics in at least single precision, which they always have.
Term standardized(Node node, const Term& x, const Shape& axes, bool keep_mean = false) {
  return x.apply(
      "layer_norm",
      {{"axes", axes}, {"epsilon", node.real("epsilon", 1e-5F)}, {"keep_mean", keep_mean}});
}

Term standardized(Node node, const Term& x, int64_t first_axis, bool keep_mean = false) {
  return standardized(node, x, range_of_axes(first_axis, x.rank()), keep_mean);
}

struct Moments {
  Moments(const Term& x, const Shape& axes)
      : mean(x.reduced("reduce_mean", axes)),
        centred(x - mean),
        variance((centred * centred).reduced("reduce_mean", axes)) {}

  Term inverse_deviation(Node node) const {
    return variance.number(1) / (variance + node.real("epsilon", 1e-5F)).apply("sqrt");
  }

  Term mean;
  Term centred;
  Term variance;
};

/// Before version 14, a node trains if it names more than its first output.
bool is_training(Node node) {
  const Values outputs = node.outputs();
  const auto is_named = [](Value output) { return output && !output.name().empty(); };
  return node.flag("training_mode", node.version() < 14 &&
                                        std::any_of(outputs.begin() + 1, outputs.end(), is_named));
}

/// Normalises by the batch's own statistics. The other outputs are the updated running mean and
/// variance, and then the batch's mean and inverse standard deviation.
Values train_batch_norm(Node node, Builder builder, const Term& x,
                        const base::BatchNormParameters& given) {
  Shape axes = range_of_axes(0, x.rank());
  std::erase(axes, 1);
  const Term channels = x.rank() > 1 ? x.extent(1) : x.count(1);
  const auto spread = [&](Value list) {
    return Term(builder, list)
        .as(x.dtype())
        .reshaped({channels})
        .unsqueezed(range_of_axes(1, x.rank() - 1));
  };
  const Moments own(x, axes);
  const auto like = [&](const Term& statistic, size_t input) {
    return statistic.reshaped({Term(builder, node.input(input)).apply("shape")})
        .as(node.input(input).dtype());
  };
  const double momentum = node.real("momentum", 0.9F);
  return {standardized(node, x, axes) * spread(given.scale) + spread(given.shift),
          like(spread(given.mean) * momentum + own.mean * (1 - momentum), 3),
          like(spread(given.variance) * momentum + own.variance * (1 - momentum), 4),
          like(own.mean, 3), like(own.inverse_deviation(node), 4)};
}

/// With `spatial=0`, the statistics have an entry for each element of an image. A 16-bit input is
/// widened to its statistics' type, since those may not fit 16 bits.
Values lower_batch_norm(Node node, Builder builder) {
  const Term given(builder, node.input(0));
  const bool is_flat = !node.flag("spatial", true) && node.input(1).rank() > 1;
  const auto list = [&](size_t index) {
    const Term statistic(builder, node.input(index));
    return is_flat ? statistic.flat() : statistic;
  };
  const base::BatchNormParameters stored{list(1), list(2), list(3), list(4),
                                         node.real("epsilon", 1e-5F)};
  const bool widens = size_of(given.dtype()) == 2 && size_of(stored.variance.dtype()) > 2;
  const Term x = (is_flat ? given.apply("flatten", {{"axis", 1}}) : given)
                     .as(widens ? HXR_F32 : given.dtype());
  Values results = is_training(node) ? train_batch_norm(node, builder, x, stored)
                                     : Values{base::batch_norm(builder, x, 1, stored)};
  const Term y = Term(builder, results[0]).as(given.dtype());
  results[0] = is_flat ? y.reshaped({given.apply("shape")}) : y;
  return results;
}

Term scaled_and_shifted(const Term& x, Value scale, Value shift) {
  require_broadcasts_to(scale.shape(), x.shape());
  if (!shift) {
    return x * scale;
  }
  require_broadcasts_to(shift.shape(), x.shape());
  return x * scale + shift;
}

Values lower_layer_norm(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t axis = axis_of(node, -1);
  const Term y = scaled_and_shifted(standardized(node, x, axis), node.input(1), node.input(2));
  if (node.num_outputs() == 1) {
    return {y};
  }
  supported_if(node.integer("stash_type", 1) == 1,
               "attribute 'stash_type' is implemented only for 1 (f32), but is ",
               node.integer("stash_type", 1));
  const Moments own(base::as_f32_or_f64(x), range_of_axes(axis, x.rank()));
  return {y, own.mean.as(HXR_F32), own.inverse_deviation(node).as(HXR_F32)};
}

/// ONNX Runtime's SimplifiedLayerNormalization also gives the inverse of the root mean square.
Values lower_rms_norm(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const int64_t axis = axis_of(node, -1);
  const Term unit = standardized(node, x, axis, true);
  const Term y = scaled_and_shifted(unit.as(node.input(1).dtype()), node.input(1), {});
  if (node.num_outputs() == 1) {
    return {y};
  }
  const Term wide = x.as(HXR_F32);
  const Term energy = (wide * wide).reduced("reduce_mean", range_of_axes(axis, x.rank()));
  return {y, wide.number(1) / (energy + node.real("epsilon", 1e-5F)).apply("sqrt")};
}

/// Applies the node's scale and bias, which lie along axis 1.
Term per_channel(Node node, Builder builder, const Term& x) {
  const auto spread = [&](size_t index) {
    require(node.input(index).rank() == 1, "the scale and the bias must have rank 1, but one is ",
            node.input(index).type());
    return Term(builder, node.input(index)).unsqueezed(range_of_axes(1, x.rank() - 1));
  };
  return scaled_and_shifted(x, spread(1), spread(2));
}

Values lower_instance_norm(Node node, Builder builder) {
  return {
      per_channel(node, builder, standardized(node, base::input_with_channels(node, builder), 2))};
}

/// In version 18 the scale and the bias have an entry for each group, and later for each channel.
Values lower_group_norm(Node node, Builder builder) {
  const Term x = base::input_with_channels(node, builder);
  const Term grouped =
      standardized(node, x.apply("channel_groups", {{"groups", node.integer("num_groups")}}), 2);
  if (node.version() < 21) {
    return {per_channel(node, builder, grouped).reshaped({x.apply("shape")})};
  }
  return {per_channel(node, builder, grouped.reshaped({x.apply("shape")}))};
}

/// A vector of zeros stays as it is.
Values lower_lp_norm(Node node, Builder builder) {
  const int64_t power = node.integer("p", 2);
  require(power == 1 || power == 2, "attribute 'p' must be 1 or 2, but is ", power);
  return {p_norm(builder, node.input(0), {axis_of(node, -1)}, static_cast<double>(power)).second};
}

Values lower_lrn(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term energy = x.apply("local_energy", {{"size", node.integer("size")}});
  return {x / (energy * node.real("alpha", 1e-4F) + node.real("bias", 1))
                  .with("pow", node.real("beta", 0.75))};
}

/// This operator adds its epsilon to the standard deviation, and not to the variance.
Values lower_mean_variance_norm(Node node, Builder builder) {
  const hxr_dtype dtype = node.input(0).dtype();
  const Term x = Term(builder, node.input(0)).as(size_of(dtype) == 2 ? HXR_F32 : dtype);
  const Shape usual = node.flag("across_channels") ? Shape{0, 1, 2, 3} : Shape{0, 2, 3};
  const Moments own(x, distinct_axes(node.ints("axes", usual), x.rank()));
  const Term deviation = own.variance.apply("sqrt") + node.real("epsilon", 1e-9F);
  return {
      (node.flag("normalize_variance", true) ? own.centred / deviation : own.centred).as(dtype)};
}

}  // namespace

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
      {.name = "SimplifiedLayerNormalization",
       .inputs = 2,
       .outputs = {1, 2},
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
       .attributes = "across_channels normalize_variance",
       .lower = lower_mean_variance_norm},
      {.name = "MeanVarianceNormalization",
       .since = 9,
       .attributes = "axes epsilon",
       .lower = lower_mean_variance_norm},
  };
}

}  // namespace hexrun::onnx
