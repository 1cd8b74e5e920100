// Operators that scale a tensor by its own statistics, or by stored ones.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// With `trainable_statistics`, the mean and the variance are the batch's own.
Value batch_norm(Site& site) {
  const Term x = site.term("X");
  require(x.rank() > 0, "the operator needs channels, but the input is ", x.type());
  Value mean = site.in("Mean");
  Value variance = site.in("Variance");
  const auto or_all = [&](std::string_view slot, double number) {
    return site.optional(slot) ? site.in(slot)
                               : site.op("expand", {site.builder.scalar(number, mean.dtype()),
                                                    site.op("shape", {mean})});
  };
  const int64_t axis = site.channels_last("data_layout") ? x.rank() - 1 : 1;
  if (site.flag("trainable_statistics") && !site.flag("use_global_stats")) {
    Shape others = range_of_axes(0, x.rank());
    std::erase(others, axis);
    const Term own_mean = x.reduced("reduce_mean", others);
    mean = own_mean.flat();
    variance = ((x - own_mean) * (x - own_mean)).reduced("reduce_mean", others).flat();
  }
  return base::batch_norm(
      site.builder, x, axis,
      {or_all("Scale", 1), or_all("Bias", 0), mean, variance, site.real("epsilon", 1e-5)});
}

Value layer_norm(Site& site) {
  const Value x = site.in("X");
  const int64_t first = sdk::normalize_axis(site.integer("begin_norm_axis", 1), x.rank());
  const sdk::Attributes along{{"axes", range_of_axes(first, x.rank())}, {"keep_dims", true}};
  const Value mean = site.op("reduce_mean", {x}, along);
  const Value centred = site.op("sub", {x, mean});
  const Value variance = site.op("reduce_mean", {site.op("mul", {centred, centred})}, along);
  site.set("Mean", {site.reshaped(mean, site.extents(x, 0, first))});
  site.set("Variance", {site.reshaped(variance, site.extents(x, 0, first))});

  Value result = site.op(
      "div", {centred, site.op("sqrt", {site.with("add", variance, site.real("epsilon", 1e-5))})});
  for (const auto& [slot, op] : {std::pair("Scale", "mul"), std::pair("Bias", "add")}) {
    if (const Value flat = site.optional(slot)) {
      const bool fits = first + 1 == x.rank() && flat.rank() == 1;
      result = site.op(
          op, {result, fits ? flat : site.reshaped(flat, site.extents(x, first, x.rank()))});
    }
  }
  return result;
}

Value rms_norm(Site& site) {
  const Term x = site.term("X");
  const int64_t count = std::max<int64_t>(std::ssize(site.ints("normalized_shape")), 1);
  const int64_t first = sdk::normalize_axis(-count, x.rank());
  const Term result = x.apply("layer_norm", {{"axes", range_of_axes(first, x.rank())},
                                             {"epsilon", site.real("epsilon", 1e-5)},
                                             {"keep_mean", true}});
  return site.optional("Scale") ? result * site.term("Scale").as(x.dtype()) : result;
}

Value softmax(Site& site) {
  const Value x = site.in("X");
  if (x.rank() == 0) {
    return site.builder.scalar(1, x.dtype());
  }
  return site.op("softmax", {x},
                 {{"axis", sdk::normalize_axis(site.integer("axis", -1), x.rank())}});
}

Value log_softmax(Site& site) {
  const Term x = site.term("X");
  return x.rank() == 0
             ? x * 0
             : x.apply("log_softmax",
                       {{"axis", sdk::normalize_axis(site.integer("axis", -1), x.rank())}});
}

/// X, with its channels along axis 1. The same swap takes a result back.
Term channels_first(const Site& site, Value x, std::string_view layout) {
  require(x.rank() >= 2, "the operator needs channels, but the input is ", x.type());
  return swapped_axes(site.term(x), 1, site.channels_last(layout) ? x.rank() - 1 : 1);
}

/// With the Scale and the Bias, if it has them, which lie along axis 1.
Value per_channel(const Site& site, Value x) {
  for (const auto& [slot, op] : {std::pair("Scale", "mul"), std::pair("Bias", "add")}) {
    if (site.optional(slot)) {
      x = site.op(op, {x, site.aligned(site.term(slot).flat(), 1, x.rank())});
    }
  }
  return x;
}

Term standardized(const Site& site, const Term& x) {
  return x.apply("layer_norm",
                 {{"axes", range_of_axes(2, x.rank())}, {"epsilon", site.real("epsilon", 1e-5)}});
}

/// For this operator alone, "AnyLayout" puts the channels last.
Value affine_channel(Site& site) {
  const Term x = site.term("X");
  if (site.string("data_layout", "NCHW") == "AnyLayout") {
    return x * site.term("Scale").flat() + site.term("Bias").flat();
  }
  return channels_first(site, per_channel(site, channels_first(site, x, "data_layout")),
                        "data_layout");
}

Value instance_norm(Site& site) { return per_channel(site, standardized(site, site.term("X"))); }

Value group_norm(Site& site) {
  const Term x = channels_first(site, site.in("X"), "data_layout");
  const Term groups = x.apply("channel_groups", {{"groups", site.integer("groups")}});
  const Shape axes = range_of_axes(2, groups.rank());
  const Term centred = groups - groups.reduced("reduce_mean", axes);
  site.set("Mean", {groups.reduced("reduce_mean", axes, false)});
  site.set("Variance", {(centred * centred).reduced("reduce_mean", axes, false)});
  return channels_first(site,
                        per_channel(site, standardized(site, groups).reshaped({x.apply("shape")})),
                        "data_layout");
}

/// Its alpha weighs the sum of the squares, and not their mean.
Value lrn(Site& site) {
  const Term x = channels_first(site, site.in("X"), "data_format");
  const int64_t size = site.integer("n", 5);
  const Term base = x.apply("local_energy", {{"size", size}}) *
                        (site.real("alpha", 1e-4) * static_cast<double>(size)) +
                    site.real("k", 2);
  site.set("MidOut", {channels_first(site, base, "data_format")});
  return channels_first(site, x / base.with("pow", site.real("beta", 0.75)), "data_format");
}

Value norm(Site& site) {
  const Term x = site.term("X");
  const Term length =
      ((x * x).reduced("reduce_sum", normalize_axes({site.integer("axis")}, x.rank())) +
       site.real("epsilon", 1e-10))
          .apply("sqrt");
  site.set("Norm", {length});
  return x / length;
}

/// Y has a row for each of X's, or one for all.
Value cos_sim(Site& site) {
  const auto dot = [&](std::string_view a, std::string_view b) {
    const auto rows = [&](std::string_view slot) {
      return site.term(slot).apply("flatten", {{"axis", 1}});
    };
    return (rows(a) * rows(b)).reduced("reduce_sum", Shape{1});
  };
  const Term x_length = dot("X", "X").apply("sqrt");
  const Term y_length = dot("Y", "Y").apply("sqrt");
  site.set("XNorm", {x_length});
  site.set("YNorm", {y_length});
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
