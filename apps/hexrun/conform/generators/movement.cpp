// Cases of the operators that copy elements in a pattern which shapes decide.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Name reshape(Draft& d) {
  const Shape shape = d.shape();
  Shape target;
  for (const int64_t axis : d.permutation(std::ssize(shape))) {
    if (target.empty() || d.chance(0.6)) {
      target.push_back(1);
    }
    target.back() *= shape[axis];
  }
  return d.op("reshape", {d.awkward(shape, any_fill(d)), d.ints(target, true)},
              {{"allow_zero", 1}});
}

Name flatten(Draft& d) {
  const Shape shape = d.shape();
  return d.op("flatten", {d.awkward(shape, any_fill(d))}, {{"axis", d.pick(0, std::ssize(shape))}});
}

Name squeeze(Draft& d) {
  Shape shape = d.shape(1);
  const Shape axes = d.some_axes(std::ssize(shape));
  std::ranges::for_each(axes, [&](int64_t axis) { shape[axis] = 1; });
  return d.op("squeeze", {d.awkward(shape, any_fill(d))}, {{"axes", axes}});
}

Name unsqueeze(Draft& d) {
  const Shape shape = d.shape();
  return d.op("unsqueeze", {d.awkward(shape, any_fill(d))},
              {{"axes", Shape{d.pick(0, std::ssize(shape))}}});
}

/// At rank 8, no two axes of a random order need lie together.
Name transpose(Draft& d) {
  const Shape shape = d.chance(0.2) ? Shape{2, 3, 2, d.extent(1, 3), 2, 2, 3, 2} : d.shape(1);
  return d.op("transpose", {d.input(shape, any_fill(d))},
              {{"axes", d.permutation(std::ssize(shape))}});
}

Name expand(Draft& d) {
  const Shape shape = d.shape();
  return d.op("expand", {d.awkward(d.narrowed(shape), any_fill(d)), d.ints(shape, true)});
}

Name concat(Draft& d) {
  Shape shape = d.shape(1);
  const Fill fill = any_fill(d);
  const int64_t axis = d.pick(0, std::ssize(shape) - 1);
  Names parts;
  for (int64_t left = d.pick(1, 4); left > 0; --left) {
    shape[axis] = d.chance(0.5) ? d.channels(16) : d.extent(0, 5);
    const Name part = parts.empty() ? d.awkward(shape, fill) : d.operand(shape, fill);
    parts.insert(parts.end(), d.chance(0.2) ? 2 : 1,
                 fill.dtype == HXR_F32 ? d.epilogue(part, shape) : part);
  }
  return d.op("concat", parts, {{"axis", axis}});
}

Name split(Draft& d) {
  Shape shape = d.shape(1);
  const int64_t axis = d.pick(0, std::ssize(shape) - 1);
  const Shape sizes{d.pick(0, 4), d.channels(16), d.pick(1, 3)};
  shape[axis] = sizes[0] + sizes[1] + sizes[2];
  const Names parts =
      d.several(3, "split", {d.awkward(shape, any_fill(d)), d.ints(sizes)}, {{"axis", axis}});
  d.output(parts[0]);
  d.output(parts[1]);
  return parts[2];
}

/// The input, and its starts, ends and steps.
Names slicing(Draft& d, const Shape& shape, const Shape& axes, const Fill& fill) {
  std::array<Shape, 3> bounds;
  while (bounds[0].size() < axes.size()) {
    const auto step = d.one_of<int64_t>({1, 1, 2, 3, -1, -2});
    bounds[0].push_back(step > 0 ? d.pick(0, 1) : d.pick(-2, -1));
    bounds[1].push_back(step > 0 ? d.one_of({-1, 3, INT32_MAX}) : d.one_of({0, INT32_MIN}));
    bounds[2].push_back(step);
  }
  return {d.awkward(shape, fill), d.ints(bounds[0]), d.ints(bounds[1]), d.ints(bounds[2])};
}

Name slice(Draft& d) {
  const Shape shape = d.shape(1);
  const Shape axes = d.some_axes(std::ssize(shape));
  return d.op("slice", slicing(d, shape, axes, any_fill(d)), {{"axes", axes}});
}

Name update_slice(Draft& d) {
  const Shape shape = d.shape(1);
  const Shape axes = d.some_axes(std::ssize(shape));
  Names operands = slicing(d, shape, axes, {});
  operands.push_back(d.input({}));
  return d.op("update_slice", operands, {{"axes", axes}});
}

Name pad(Draft& d) {
  Shape shape = d.shape(1);
  Shape pads(2 * shape.size());
  for (const int64_t axis : d.some_axes(std::ssize(shape))) {
    shape[axis] += 2;
    pads[axis] = d.pick(-1, 3);
    pads[shape.size() + axis] = d.pick(-1, 2);
  }
  const Name fill = d.chance(0.8) ? d.constant({}) : d.input({});
  return d.epilogue(d.op("pad", {d.awkward(shape), d.ints(pads), fill},
                         {{"mode", d.one_of({"constant", "constant", "edge", "reflect", "wrap"})}}),
                    {});
}

Name resize(Draft& d) {
  const Shape shape{d.extent(1, 2), d.channels(17), d.extent(1, 12), d.extent(1, 12)};
  const auto axes = d.one_of<Shape>({{2, 3}, {2, 3}, {3}, {1, 2}, {0, 1, 2, 3}});
  Shape sizes;
  for (const int64_t axis : axes) {
    sizes.push_back(d.chance(0.4) ? 2 * shape[axis] : d.pick(1, 14));
  }
  const Name resized =
      d.op("resize", {d.awkward(shape), d.ints(sizes, true)},
           {{"axes", axes},
            {"mode", d.one_of({"nearest", "linear", "cubic"})},
            {"coordinates",
             d.one_of({"asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"})},
            {"rounding", d.one_of({"floor", "round_prefer_ceil"})},
            {"cubic_a", -0.75},
            {"antialias", d.chance(0.2)}});
  return d.epilogue(resized, {});
}

}  // namespace

Generators movement_generators() {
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
