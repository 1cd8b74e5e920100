// Cases of the operators that take indices from data, or find them in it. In some variants an index
// is out of range, and the device must refuse it as `ref` does.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

ValueRange indices_below(CaseBuilder& builder, int64_t extent) {
  const auto limit = static_cast<double>(builder.is_last_variant() ? extent + 1 : extent);
  return {builder.one_of({HXR_I32, HXR_I64}), -limit, limit - 1};
}

Name gather(CaseBuilder& builder) {
  const Shape shape = builder.shape(1);
  const int64_t axis = builder.pick(0, std::ssize(shape) - 1);
  Shape of_indices(builder.pick(0, 2));
  std::ranges::generate(of_indices, [&] { return builder.extent(1, shape.size() == 1 ? 200 : 6); });
  const ValueRange range = any_value_range(builder);
  const Name taken =
      builder.op("gather",
                 {builder.operand(shape, range),
                  builder.strided_input(of_indices, indices_below(builder, shape[axis]))},
                 {{"axis", axis}});
  return range.dtype == HXR_F32 ? builder.epilogue(taken, {}) : taken;
}

Name gather_elements(CaseBuilder& builder) {
  const Shape shape = builder.shape(1);
  const int64_t axis = builder.pick(0, std::ssize(shape) - 1);
  Shape of_indices = shape;
  of_indices[builder.pick(0, std::ssize(shape) - 1)] /= 2;
  of_indices[axis] = builder.extent(1, 7);
  return builder.op("gather_elements",
                    {builder.strided_input(shape),
                     builder.strided_input(of_indices, indices_below(builder, shape[axis]))},
                    {{"axis", axis}});
}

Name gather_nd(CaseBuilder& builder) {
  const Shape shape = builder.shape(2);
  const Name indices = builder.input({builder.extent(1, 9), 2},
                                     indices_below(builder, std::min(shape[0], shape[1])));
  return builder.op("gather_nd", {builder.strided_input(shape, any_value_range(builder)), indices},
                    {{"batch_axes", 0}});
}

const char* any_reduction(CaseBuilder& builder) {
  return builder.one_of({"none", "add", "mul", "max", "min"});
}

Name scatter_elements(CaseBuilder& builder) {
  const Shape shape = builder.shape(1);
  const int64_t axis = builder.pick(0, std::ssize(shape) - 1);
  Shape of_updates = shape;
  of_updates[builder.pick(0, std::ssize(shape) - 1)] /= 2;
  of_updates[axis] = builder.extent(1, 7);
  const ValueRange range = any_value_range(builder);
  return builder.op("scatter_elements",
                    {builder.strided_input(shape, range),
                     builder.strided_input(of_updates, indices_below(builder, shape[axis])),
                     builder.strided_input(of_updates, range)},
                    {{"axis", axis}, {"reduction", any_reduction(builder)}});
}

Name scatter_nd(CaseBuilder& builder) {
  const Shape shape = builder.shape(2);
  Shape of_updates(shape.begin() + 1, shape.end());
  of_updates[0] = builder.extent(1, 9);
  const ValueRange range = any_value_range(builder);
  const Name indices =
      builder.input({of_updates[0], 2}, indices_below(builder, std::min(shape[0], shape[1])));
  return builder.op(
      "scatter_nd",
      {builder.strided_input(shape, range), indices, builder.strided_input(of_updates, range)},
      {{"reduction", any_reduction(builder)}});
}

/// Some places lie outside the images.
Name sample(CaseBuilder& builder) {
  Shape shape{builder.pick(1, 2), builder.channels(20)};
  const Shape points{shape[0], builder.extent(1, 60)};
  Names operands(1);
  for (int64_t axes = builder.pick(1, 3); axes > 0; --axes) {
    shape.push_back(builder.extent(2, 9));
    operands.push_back(builder.input(points, {HXR_F32, -3, 11}));
  }
  operands[0] = builder.strided_input(shape);
  return builder.op("sample", operands,
                    {{"mode", builder.one_of({"linear", "cubic", "nearest", "nearest_away"})},
                     {"padding", builder.one_of({"zeros", "border", "reflection"})},
                     {"align_corners", builder.chance(0.5)}});
}

Name roi_align(CaseBuilder& builder) {
  const int64_t boxes = builder.extent(1, 9);
  const Name x = builder.strided_input({2, builder.channels(20), builder.extent(4, 12), 11});
  return builder.op(
      "roi_align",
      {x, builder.input({boxes, 4}, {HXR_F32, -2, 26}), builder.input({boxes}, {HXR_I64, 0, 1})},
      {{"sizes", Shape{builder.pick(1, 4), builder.pick(1, 4)}},
       {"scale", 0.5},
       {"sampling_ratio", builder.pick(0, 2)},
       {"aligned", builder.chance(0.5)},
       {"largest", builder.chance(0.2)}});
}

Name non_zero(CaseBuilder& builder) {
  return builder.op("non_zero", {builder.strided_input(builder.shape(1), kBooleans)});
}

Name iota(CaseBuilder& builder) {
  return builder.op("iota", {builder.ints({builder.extent(100, 300)}, true)});
}

}  // namespace

Generators indexing_generators() {
  return {{"gather", gather, 4},
          {"gather_elements", gather_elements, 2},
          {"gather_nd", gather_nd},
          {"scatter_elements", scatter_elements},
          {"scatter_nd", scatter_nd},
          {"sample", sample, 2},
          {"roi_align", roi_align, 2},
          {"non_zero", non_zero},
          {"iota", iota}};
}

}  // namespace hexrun::cli::conform
