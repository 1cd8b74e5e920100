// Batch norm, layer norm and softmax.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

Value batch_norm(Site& site) {
  const Value x = site.in("X");
  const Value mean = site.in("Mean");
  const auto or_all = [&](std::string_view slot, double number) {
    return site.optional(slot) ? site.in(slot)
                               : site.op("expand", {site.builder.scalar(number, mean.dtype()),
                                                    site.op("shape", {mean})});
  };
  const int64_t axis = site.channels_last("data_layout") ? x.rank() - 1 : 1;
  return base::batch_norm(site.builder, x, axis,
                          {or_all("Scale", 1), or_all("Bias", 0), mean, site.in("Variance"),
                           site.real("epsilon", 1e-5)});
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

Value softmax(Site& site) {
  const Value x = site.in("X");
  if (x.rank() == 0) {
    return site.builder.scalar(1, x.dtype());
  }
  return site.op("softmax", {x},
                 {{"axis", sdk::normalize_axis(site.integer("axis", -1), x.rank())}});
}

}  // namespace

Ops normalization_ops() {
  return {lowered("batch_norm", batch_norm, "Y"), lowered("sync_batch_norm", batch_norm, "Y"),
          lowered("layer_norm", layer_norm, "Y"), lowered("softmax", softmax)};
}

}  // namespace hexrun::paddle
