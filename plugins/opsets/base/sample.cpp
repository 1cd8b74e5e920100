// The composite `sample`: interpolation at coordinates that come from data.
//
//   y[point] = Σ weight[point, tap] × image[index[point, tap]]
//
// Each axis has 1, 2 or 4 taps (nearest, linear or cubic), and the axes' taps combine as an outer
// product. So its lowering is one gather and a weighted sum.
#include "checks.hpp"

namespace hexrun::base {
namespace {

using Filter = Sample::Filter;
using Outside = Sample::Outside;

struct Sampling {
  Filter filter;
  Outside outside;
  bool align_corners;
};

/// Reflects coordinates into the image. The mirrors stand on the outer pixels' centres with
/// `align_corners`, and otherwise on their edges.
Term reflected(const Term& place, const Term& extent, const Sampling& how) {
  if (how.outside != Outside::kReflection) {
    return place;
  }
  const double first = how.align_corners ? 0 : -0.5;
  const Term span = how.align_corners ? (extent - 1).with("max", 1) : extent;
  return span - ((place - first).with("mod", span * 2) - span).apply("abs") + first;
}

/// Keys's cubic convolution kernel (1981), with the coefficient that PyTorch and ONNX use.
Term cubic_weight(const Term& distance) {
  constexpr double kA = -0.75;
  const Term near = (distance * (kA + 2) - (kA + 3)) * distance * distance + 1;
  const Term far = (((distance - 5) * distance + 8) * distance - 4) * kA;
  return distance.with("less_equal", 1).select(near, far);
}

/// The input indices and the weights of an interpolation. Both are [batch, points, taps].
struct SampleTaps {
  Term cells;
  Term weights;
};

/// Returns the taps along one axis of `count` pixels. With zero padding, a tap outside the image
/// reads index `count`, where the lowering puts a zero. A weight of 0 would not do, since it turns
/// an infinite pixel into NaN.
SampleTaps taps_along(const Term& places, const Term& count, const Sampling& how) {
  constexpr double kFarthest = 0x1p60;  // So that an infinite place has a fraction too.
  const Term place =
      places.apply("clamp", {{"min", -kFarthest}, {"max", kFarthest}}).unsqueezed({2});
  const Term extent = count.as(place.dtype());
  SampleTaps taps{place, place};
  if (how.filter == Filter::kLinear || how.filter == Filter::kCubic) {
    const Term steps = place.list(how.filter == Filter::kLinear ? Shape{0, 1} : Shape{-1, 0, 1, 2})
                           .as(place.dtype());
    const Term whole = place.apply("floor");
    const Term distance = (place - whole - steps).apply("abs");
    taps = {whole + steps, how.filter == Filter::kLinear ? -distance + 1 : cubic_weight(distance)};
  } else {
    const char* rounding = how.filter == Filter::kNearest ? "round" : "round_away";
    taps = {reflected(place, extent, how).apply(rounding), place * 0 + 1};
  }
  const Term inside = reflected(taps.cells, extent, how).with("min", extent - 1).with("max", 0);
  if (how.outside != Outside::kZeros) {
    return {inside.as(HXR_I64), taps.weights};
  }
  const Term is_inside = inside.with("equal", taps.cells);
  return {is_inside.select(inside.as(HXR_I64), count),
          is_inside.select(taps.weights, place.number(0))};
}

Sampling sampling_of(const Sample& op) { return {op.filter(), op.outside(), op.align_corners()}; }

Types infer_sample(Node node, Inputs inputs) {
  const Sample op(node);
  const TensorView x = inputs[op.x()];
  const TensorView first = inputs[op.places(0)];
  sampling_of(op);
  require_kind(first, Kind::kFloat);
  require(x.rank == static_cast<int64_t>(node.num_inputs()) + 1, "the images ", x,
          " need a tensor of coordinates for each spatial axis, but there are ",
          node.num_inputs() - 1);
  for (int64_t axis = 0; axis < x.rank - 2; ++axis) {
    const TensorView places = inputs[op.places(axis)];
    require_same_dtype(first, places);
    require(places.rank == 2 && may_equal(places.dims[0], x.dims[0]) &&
                may_match(places.shape(), first.shape()),
            "the coordinates must all be [batch, points] for the images ", x, ", but are ", first,
            " and ", places);
  }
  return {{x.dtype, {first.dims[0], first.dims[1], x.dims[1]}}};
}

Values lower_sample(Node node, Builder builder) {
  const Sample op(node);
  const Sampling how = sampling_of(op);
  const Term images(builder, op.x());
  std::vector<Term> places;
  for (int64_t axis = 0; axis < images.rank() - 2; ++axis) {
    places.emplace_back(builder, op.places(axis));
  }
  const int64_t rank = images.rank();
  Shape order = range_of_axes(0, rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Term pixels = as_f32_or_f64(images).transposed(order);
  if (how.outside == Outside::kZeros) {
    Shape pads(2 * rank);
    std::fill(pads.begin() + rank + 1, pads.end() - 1, 1);
    pixels = pixels.padded(pixels.list(pads), pixels.number(0));
  }
  SampleTaps all{images.positions(0).unsqueezed({1, 2}), places[0].number(1).unsqueezed({0, 1, 2})};
  for (int64_t axis = 0; axis < rank - 2; ++axis) {
    const SampleTaps own = taps_along(places[axis], images.extent(axis + 2), how);
    const Values merged{places[axis].apply("shape"), all.cells.extent(2) * own.cells.extent(2)};
    const Term starts = all.cells * pixels.extent(axis + 1);
    all = {(starts.unsqueezed({3}) + own.cells.unsqueezed({2})).reshaped(merged),
           (all.weights.unsqueezed({3}) * own.weights.unsqueezed({2})).reshaped(merged)};
  }
  const Term read = pixels.apply("flatten", {{"axis", rank - 1}}).gathered(0, all.cells);
  return {(read * all.weights.as(pixels.dtype()).unsqueezed({3}))
              .reduced("reduce_sum", Shape{2}, false)
              .as(images.dtype())};
}

}  // namespace

Ops sample_ops() {
  return {{.name = op_name(OpKind::kSample),
           .inputs = {2, HXR_UNLIMITED},
           .attributes = "mode padding align_corners",
           .infer = infer_sample,
           .lower = lower_sample}};
}

}  // namespace hexrun::base
