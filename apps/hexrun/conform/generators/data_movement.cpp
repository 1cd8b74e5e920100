// Cases of the operators that copy elements in a pattern which shapes decide.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Name reshape(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  Shape target;
  for (const int64_t axis : builder.permutation(std::ssize(shape))) {
    if (target.empty() || builder.chance(0.6)) {
      target.push_back(1);
    }
    target.back() *= shape[axis];
  }
  return builder.op(
      "reshape",
      {builder.strided_input(shape, any_value_range(builder)), builder.ints(target, true)},
      {{"allow_zero", 1}});
}

Name flatten(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  return builder.op("flatten", {builder.strided_input(shape, any_value_range(builder))},
                    {{"axis", builder.pick(0, std::ssize(shape))}});
}

Name squeeze(CaseBuilder& builder) {
  Shape shape = builder.shape(1);
  const Shape axes = builder.some_axes(std::ssize(shape));
  std::ranges::for_each(axes, [&](int64_t axis) { shape[axis] = 1; });
  return builder.op("squeeze", {builder.strided_input(shape, any_value_range(builder))},
                    {{"axes", axes}});
}

Name unsqueeze(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  return builder.op("unsqueeze", {builder.strided_input(shape, any_value_range(builder))},
                    {{"axes", Shape{builder.pick(0, std::ssize(shape))}}});
}

/// At rank 8, no two axes of a random order need lie together.
Name transpose(CaseBuilder& builder) {
  const Shape shape =
      builder.chance(0.2) ? Shape{2, 3, 2, builder.extent(1, 3), 2, 2, 3, 2} : builder.shape(1);
  return builder.op("transpose", {builder.input(shape, any_value_range(builder))},
                    {{"axes", builder.permutation(std::ssize(shape))}});
}

Name expand(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  return builder.op(
      "expand", {builder.strided_input(builder.broadcastable_to(shape), any_value_range(builder)),
                 builder.ints(shape, true)});
}

Name concat(CaseBuilder& builder) {
  Shape shape = builder.shape(1);
  const ValueRange range = any_value_range(builder);
  const int64_t axis = builder.pick(0, std::ssize(shape) - 1);
  Names parts;
  for (int64_t left = builder.pick(1, 4); left > 0; --left) {
    shape[axis] = builder.chance(0.5) ? builder.channels(16) : builder.extent(0, 5);
    const Name part =
        parts.empty() ? builder.strided_input(shape, range) : builder.operand(shape, range);
    parts.insert(parts.end(), builder.chance(0.2) ? 2 : 1,
                 range.dtype == HXR_F32 ? builder.epilogue(part, shape) : part);
  }
  return builder.op("concat", parts, {{"axis", axis}});
}

Name split(CaseBuilder& builder) {
  Shape shape = builder.shape(1);
  const int64_t axis = builder.pick(0, std::ssize(shape) - 1);
  const Shape sizes{builder.pick(0, 4), builder.channels(16), builder.pick(1, 3)};
  shape[axis] = sizes[0] + sizes[1] + sizes[2];
  const Names parts = builder.multi_output_op(
      3, "split", {builder.strided_input(shape, any_value_range(builder)), builder.ints(sizes)},
      {{"axis", axis}});
  builder.output(parts[0]);
  builder.output(parts[1]);
  return parts[2];
}

/// The input, and its starts, ends and steps.
Names slicing(CaseBuilder& builder, const Shape& shape, const Shape& axes,
              const ValueRange& range) {
  std::array<Shape, 3> bounds;
  while (bounds[0].size() < axes.size()) {
    const auto step = builder.one_of<int64_t>({1, 1, 2, 3, -1, -2});
    bounds[0].push_back(step > 0 ? builder.pick(0, 1) : builder.pick(-2, -1));
    bounds[1].push_back(step > 0 ? builder.one_of({-1, 3, INT32_MAX})
                                 : builder.one_of({0, INT32_MIN}));
    bounds[2].push_back(step);
  }
  return {builder.strided_input(shape, range), builder.ints(bounds[0]), builder.ints(bounds[1]),
          builder.ints(bounds[2])};
}

Name slice(CaseBuilder& builder) {
  const Shape shape = builder.shape(1);
  const Shape axes = builder.some_axes(std::ssize(shape));
  return builder.op("slice", slicing(builder, shape, axes, any_value_range(builder)),
                    {{"axes", axes}});
}

Name update_slice(CaseBuilder& builder) {
  const Shape shape = builder.shape(1);
  const Shape axes = builder.some_axes(std::ssize(shape));
  Names operands = slicing(builder, shape, axes, {});
  operands.push_back(builder.input({}));
  return builder.op("update_slice", operands, {{"axes", axes}});
}

Name pad(CaseBuilder& builder) {
  Shape shape = builder.shape(1);
  Shape pads(2 * shape.size());
  for (const int64_t axis : builder.some_axes(std::ssize(shape))) {
    shape[axis] += 2;
    pads[axis] = builder.pick(-1, 3);
    pads[shape.size() + axis] = builder.pick(-1, 2);
  }
  const Name range = builder.chance(0.8) ? builder.constant({}) : builder.input({});
  return builder.epilogue(
      builder.op("pad", {builder.strided_input(shape), builder.ints(pads), range},
                 {{"mode", builder.one_of({"constant", "constant", "edge", "reflect", "wrap"})}}),
      {});
}

Name resize(CaseBuilder& builder) {
  const Shape shape{builder.extent(1, 2), builder.channels(17), builder.extent(1, 12),
                    builder.extent(1, 12)};
  const auto axes = builder.one_of<Shape>({{2, 3}, {2, 3}, {3}, {1, 2}, {0, 1, 2, 3}});
  Shape sizes;
  for (const int64_t axis : axes) {
    sizes.push_back(builder.chance(0.4) ? 2 * shape[axis] : builder.pick(1, 14));
  }
  const Name resized = builder.op(
      "resize", {builder.strided_input(shape), builder.ints(sizes, true)},
      {{"axes", axes},
       {"mode", builder.one_of({"nearest", "linear", "cubic"})},
       {"coordinates",
        builder.one_of({"asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"})},
       {"rounding", builder.one_of({"floor", "round_prefer_ceil"})},
       {"cubic_a", -0.75},
       {"antialias", builder.chance(0.2)}});
  return builder.epilogue(resized, {});
}

}  // namespace

Generators data_movement_generators() {
  return {{"reshape", reshape, 2},
          {"flatten", flatten},
          {"squeeze", squeeze},
          {"unsqueeze", unsqueeze},
          {"transpose", transpose, 3},
          {"expand", expand, 2},
          {"concat", concat, 4},
          {"split", split, 2},
          {"slice", slice, 3},
          {"update_slice", update_slice},
          {"pad", pad, 4},
          {"resize", resize, 5}};
}

}  // namespace hexrun::cli::conform
