// `reshape`, `transpose`, `squeeze`, `flatten`, `concat`, `stack`, `split` and their like.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

Value reshape(Site& site) {
  return site.op("reshape", {site.in("X"), site.int_list("shape", {"ShapeTensor", "Shape"})},
                 {{"zero_if_empty", true}});
}

Value transpose(Site& site) {
  const Value x = site.in("X");
  return site.transposed(x, normalize_axes(site.ints("axis"), x.rank()));
}

/// Paddle keeps a listed axis whose extent is not 1.
Value squeeze(Site& site) {
  const Value x = site.in("X");
  const Shape listed = site.fixed_ints("axes");
  if (listed.empty() || x.rank() == 0) {
    return site.op("squeeze", {x});
  }
  Shape axes;
  for (const int64_t given : listed) {
    const int64_t axis = sdk::normalize_axis(given, x.rank());
    if (std::ranges::count(axes, axis) == 0) {
      axes.push_back(axis);
    }
  }
  return site.op("squeeze", {x}, {{"axes", axes}, {"only_ones", true}});
}

/// Each axis counts in the tensor that the one before it made.
Value unsqueeze(Site& site) {
  Value x = site.in("X");
  for (const int64_t axis : site.fixed_ints("axes", {"AxesTensorList", "AxesTensor"})) {
    x = site.op("unsqueeze", {x}, {{"axes", sdk::normalize_axis(axis, x.rank() + 1)}});
  }
  return x;
}

Value flatten_range(Site& site) {
  const Value x = site.in("X");
  if (x.rank() == 0) {
    return site.reshaped(x, Shape{1});
  }
  const int64_t first = sdk::normalize_axis(site.integer("start_axis", 1), x.rank());
  const int64_t last = sdk::normalize_axis(site.integer("stop_axis", 1), x.rank());
  require(first <= last, "attribute 'start_axis' must not come after 'stop_axis', but they are axes ", first, " and ", last);
  Value merged = site.extents(x, first, first + 1);
  for (int64_t axis = first + 1; axis <= last; ++axis) {
    merged = site.op("mul", {merged, site.extents(x, axis, axis + 1)});
  }
  return site.reshaped(
      x, site.joined({site.extents(x, 0, first), merged, site.extents(x, last + 1, x.rank())}));
}

/// Models from before Paddle had rank 0 join scalars as lists of one.
Value concat(Site& site) {
  site.in("X");
  Values parts = site.list("X");
  for (Value& part : parts) {
    part = part.rank() == 0 ? site.reshaped(part, Shape{1}) : part;
  }
  return site.joined(
      parts, sdk::normalize_axis(site.fixed_int("axis", {"AxisTensor"}, 0), parts[0].rank()));
}

Value stack(Site& site) {
  const int64_t axis = sdk::normalize_axis(site.integer("axis", 0), site.in("X").rank() + 1);
  Values parts = site.list("X");
  for (Value& part : parts) {
    part = site.op("unsqueeze", {part}, {{"axes", axis}});
  }
  return site.joined(parts, axis);
}

Value split(Site& site) {
  const Value x = site.in("X");
  const int64_t axis = sdk::normalize_axis(site.fixed_int("axis", {"AxisTensor"}, 0), x.rank());
  const size_t parts = site.output_places("Out").size();
  const Value extent = site.extents(x, axis, axis + 1);
  Value sizes = site.int_list("sections", {"SectionsTensorList"});
  if (sizes.type().size() == 0) {
    const auto count = static_cast<int64_t>(parts);
    sizes = site.op("expand", {site.with("div", extent, static_cast<double>(count)),
                               site.builder.ints({count})});
  } else {
    // One section may be -1, for what is left.
    const Value taken = site.op("reduce_sum", {site.with("max", sizes, 0)}, {{"axes", 0}});
    const bool is_closed =
        sizes.is_constant() && std::ranges::min(sizes.load().to_vector<int64_t>()) >= 0;
    sizes = is_closed ? sizes
                      : site.op("where", {site.with("equal", sizes, -1),
                                          site.op("sub", {extent, taken}), sizes});
  }
  site.set("Out", site.builder.node({"split", {x, sizes}, {{"axis", axis}}, parts}));
  return {};
}

Value flatten(Site& site) {
  return site.op("flatten", {site.in("X")}, {{"axis", site.integer("axis", 1)}});
}

/// Its outputs are in one of two slots.
Value unstack(Site& site) {
  const Term x = site.term("X");
  const int64_t axis = sdk::normalize_axis(site.integer("axis", 0), x.rank());
  const std::string_view slot = site.output_places("Y").empty() ? "Out" : "Y";
  const size_t count = site.output_places(slot).size();
  Values parts =
      site.builder.node({"split", {x, x.list(Shape(count, 1))}, {{"axis", axis}}, count});
  std::ranges::for_each(parts, [&](Value& part) { part = site.term(part).squeezed({axis}); });
  site.set(slot, parts);
  return {};
}

}  // namespace

Ops shape_ops() {
  return {
      lowered("reshape", reshape),     lowered("reshape2", reshape),
      lowered("transpose", transpose), lowered("transpose2", transpose),
      lowered("squeeze", squeeze),     lowered("squeeze2", squeeze),
      lowered("unsqueeze", unsqueeze), lowered("unsqueeze2", unsqueeze),
      lowered("concat", concat),       lowered("stack", stack, "Y"),
      lowered("split", split),         lowered("flatten_contiguous_range", flatten_range),
      lowered("flatten", flatten),     lowered("flatten2", flatten),
      lowered("unbind", unstack),      lowered("unstack", unstack),
  };
}

}  // namespace hexrun::paddle
