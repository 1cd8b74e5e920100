// Operators that scale a tensor by its own statistics, or by stored ones.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// With `trainable_statistics`, the mean and the variance are the batch's own.
Value batch_norm(LoweringContext& context) {
  const Term x = context.term("X");
  require(x.rank() > 0, "the operator needs channels, but the input is ", x.type());
  Value mean = context.in("Mean");
  Value variance = context.in("Variance");
  const auto or_all = [&](std::string_view slot, double number) {
    return context.optional(slot)
               ? context.in(slot)
               : context.op("expand", {context.builder.scalar(number, mean.dtype()),
                                       context.op("shape", {mean})});
  };
  const int64_t axis = context.channels_last("data_layout") ? x.rank() - 1 : 1;
  if (context.flag("trainable_statistics") && !context.flag("use_global_stats")) {
    Shape others = range_of_axes(0, x.rank());
    std::erase(others, axis);
    const Term own_mean = x.reduced("reduce_mean", others);
    mean = own_mean.flat();
    variance = ((x - own_mean) * (x - own_mean)).reduced("reduce_mean", others).flat();
  }
  return base::batch_norm(
      context.builder, x, axis,
      {or_all("Scale", 1), or_all("Bias", 0), mean, variance, context.real("epsilon", 1e-5)});
}

Value layer_norm(LoweringContext& context) {
  const Value x = context.in("X");
  const int64_t first = sdk::normalize_axis(context.integer("begin_norm_axis", 1), x.rank());
  const sdk::Attributes along{{"axes", range_of_axes(first, x.rank())}, {"keep_dims", true}};
  const Value mean = context.op("reduce_mean", {x}, along);
  const Value centred = context.op("sub", {x, mean});
  const Value variance = context.op("reduce_mean", {context.op("mul", {centred, centred})}, along);
  context.set("Mean", {context.reshaped(mean, context.extents(x, 0, first))});
  context.set("Variance", {context.reshaped(variance, context.extents(x, 0, first))});

  Value result = context.op(
      "div", {centred,
              context.op("sqrt", {context.with("add", variance, context.real("epsilon", 1e-5))})});
  for (const auto& [slot, op] : {std::pair("Scale", "mul"), std::pair("Bias", "add")}) {
    if (const Value flat = context.optional(slot)) {
      const bool fits = first + 1 == x.rank() && flat.rank() == 1;
      result = context.op(
          op, {result, fits ? flat : context.reshaped(flat, context.extents(x, first, x.rank()))});
    }
  }
  return result;
}

Value rms_norm(LoweringContext& context) {
  const Term x = context.term("X");
  const int64_t count = std::max<int64_t>(std::ssize(context.ints("normalized_shape")), 1);
  const int64_t first = sdk::normalize_axis(-count, x.rank());
  const Term result = x.apply("layer_norm", {{"axes", range_of_axes(first, x.rank())},
                                             {"epsilon", context.real("epsilon", 1e-5)},
                                             {"keep_mean", true}});
  return context.optional("Scale") ? result * context.term("Scale").as(x.dtype()) : result;
}

Value softmax(LoweringContext& context) {
  const Value x = context.in("X");
  if (x.rank() == 0) {
    return context.builder.scalar(1, x.dtype());
  }
  return context.op("softmax", {x},
                    {{"axis", sdk::normalize_axis(context.integer("axis", -1), x.rank())}});
}

Value log_softmax(LoweringContext& context) {
  const Term x = context.term("X");
  return x.rank() == 0
             ? x * 0
             : x.apply("log_softmax",
                       {{"axis", sdk::normalize_axis(context.integer("axis", -1), x.rank())}});
}

/// Moves the channels to axis 1. Applying it again moves them back.
Term channels_first(const LoweringContext& context, Value x, std::string_view layout) {
  require(x.rank() >= 2, "the operator needs channels, but the input is ", x.type());
  return swapped_axes(context.term(x), 1, context.channels_last(layout) ? x.rank() - 1 : 1);
}

/// Applies the node's optional Scale and Bias, which lie along axis 1.
Value per_channel(const LoweringContext& context, Value x) {
  for (const auto& [slot, op] : {std::pair("Scale", "mul"), std::pair("Bias", "add")}) {
    if (context.optional(slot)) {
      x = context.op(op, {x, context.aligned(context.term(slot).flat(), 1, x.rank())});
    }
  }
  return x;
}

Term standardized(const LoweringContext& context, const Term& x) {
  return x.apply("layer_norm", {{"axes", range_of_axes(2, x.rank())},
                                {"epsilon", context.real("epsilon", 1e-5)}});
}

/// For this operator alone, "AnyLayout" puts the channels last.
Value affine_channel(LoweringContext& context) {
  const Term x = context.term("X");
  if (context.string("data_layout", "NCHW") == "AnyLayout") {
    return x * context.term("Scale").flat() + context.term("Bias").flat();
  }
  return channels_first(context, per_channel(context, channels_first(context, x, "data_layout")),
                        "data_layout");
}

Value instance_norm(LoweringContext& context) {
  return per_channel(context, standardized(context, context.term("X")));
}

Value group_norm(LoweringContext& context) {
  const Term x = channels_first(context, context.in("X"), "data_layout");
  const Term groups = x.apply("channel_groups", {{"groups", context.integer("groups")}});
  const Shape axes = range_of_axes(2, groups.rank());
  const Term centred = groups - groups.reduced("reduce_mean", axes);
  context.set("Mean", {groups.reduced("reduce_mean", axes, false)});
  context.set("Variance", {(centred * centred).reduced("reduce_mean", axes, false)});
  return channels_first(
      context, per_channel(context, standardized(context, groups).reshaped({x.apply("shape")})),
      "data_layout");
}

/// Paddle's alpha multiplies the sum of the squares, and not their mean.
Value lrn(LoweringContext& context) {
  const Term x = channels_first(context, context.in("X"), "data_format");
  const int64_t size = context.integer("n", 5);
  const Term base = x.apply("local_energy", {{"size", size}}) *
                        (context.real("alpha", 1e-4) * static_cast<double>(size)) +
                    context.real("k", 2);
  context.set("MidOut", {channels_first(context, base, "data_format")});
  return channels_first(context, x / base.with("pow", context.real("beta", 0.75)), "data_format");
}

Value norm(LoweringContext& context) {
  const Term x = context.term("X");
  const Term length =
      ((x * x).reduced("reduce_sum", normalize_axes({context.integer("axis")}, x.rank())) +
       context.real("epsilon", 1e-10))
          .apply("sqrt");
  context.set("Norm", {length});
  return x / length;
}

/// Y has a row for each of X's, or one for all.
Value cos_sim(LoweringContext& context) {
  const auto dot = [&](std::string_view a, std::string_view b) {
    const auto rows = [&](std::string_view slot) {
      return context.term(slot).apply("flatten", {{"axis", 1}});
    };
    return (rows(a) * rows(b)).reduced("reduce_sum", Shape{1});
  };
  const Term x_length = dot("X", "X").apply("sqrt");
  const Term y_length = dot("Y", "Y").apply("sqrt");
  context.set("XNorm", {x_length});
  context.set("YNorm", {y_length});
  return dot("X", "Y") / (x_length * y_length);
}

}  // namespace

Ops normalization_ops() {
  return {
      lowered("batch_norm", batch_norm, "Y"),
      lowered("sync_batch_norm", batch_norm, "Y"),
      lowered("layer_norm", layer_norm, "Y"),
      lowered("rms_norm", rms_norm, "Y"),
      lowered("softmax", softmax),
      lowered("log_softmax", log_softmax),
      lowered("affine_channel", affine_channel),
      lowered("instance_norm", instance_norm, "Y"),
      lowered("group_norm", group_norm, "Y"),
      lowered("lrn", lrn),
      lowered("norm", norm),
      lowered("cos_sim", cos_sim),
  };
}

}  // namespace hexrun::paddle
