// `grid_sample`, `affine_grid` and `deform_conv`: interpolation at coordinates that come from data.
//
//   y[point] = Σ weight[point, tap] × image[index[point, tap]]
//
// Each axis has 1, 2 or 4 taps (nearest, linear or cubic), and the axes' taps combine as an outer
// product. So sampling is one gather and a weighted sum. The grids are those of Jaderberg and
// others, "Spatial Transformer Networks" (2015).
#include "checks.hpp"

namespace hexrun::base {
namespace {

enum class Filter : uint8_t { kLinear, kCubic, kNearest, kNearestAway };
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

struct Sampling {
  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZeros;
  bool align_corners = false;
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
/// reads index `count`, where `sample` puts a zero. A weight of 0 would not do, since it turns an
/// infinite pixel into NaN.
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

/// Samples the images, and returns [batch, points, channels]. `places` has one tensor of [batch,
/// points] coordinates, in pixels, for each spatial axis.
Term sample(const Term& images, const std::vector<Term>& places, const Sampling& how) {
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
  return (read * all.weights.as(pixels.dtype()).unsqueezed({3}))
      .reduced("reduce_sum", Shape{2}, false)
      .as(images.dtype());
}

/// The grid's coordinates run from -1 to 1 across the image, and list the image's last axis first
/// (x, y).
Values lower_grid_sample(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term grid = as_f32_or_f64({builder, node.input(1)});
  const int64_t last = x.rank() - 1;
  require(x.rank() > 2 && grid.rank() == x.rank() && may_equal(grid.shape()[last], last - 1) &&
              may_equal(grid.shape()[0], x.shape()[0]),
          "the grid must have the batch size and the rank of the input ", x.shape(),
          ", and end in a coordinate for each spatial axis, but is ", grid.shape());
  const Sampling how{node.choice<Filter>("mode", {"linear", "cubic", "nearest", "nearest_away"}),
                     node.choice<Outside>("padding", {"zeros", "border", "reflection"}),
                     node.flag("align_corners")};
  const Term points = grid.reshaped({x.extent(0), grid.volume(1, last), x.count(last - 1)});
  std::vector<Term> places;
  for (int64_t axis = 2; axis <= last; ++axis) {
    const Term share = points.picked(2, last - axis) + 1;
    const Term extent = x.extent(axis).as(grid.dtype());
    places.push_back((how.align_corners ? share * (extent - 1) : share * extent - 1) / 2);
  }
  return {sample(x, places, how)
              .transposed({0, 2, 1})
              .reshaped({x.extents(0, 2), grid.extents(1, last)})};
}

/// Makes the grid that `grid_sample` takes, from affine matrices [batch, d, d + 1] and an image's
/// shape.
Values lower_affine_grid(Node node, Builder builder) {
  const Term theta(builder, node.input(0));
  const Term size = Term(builder, node.input(1)).as(HXR_I64);
  require(theta.rank() == 3 && size.rank() == 1,
          "theta must have rank 3 and the size must be a list, but they are ", theta.type(),
          " and ", size.type());
  const int64_t rank = size.type().has_shape() ? size.type().size() - 2 : theta.shape()[1];
  require(
      (rank == 2 || rank == 3) && may_equal(theta.shape()[1], rank) &&
          may_equal(theta.shape()[2], rank + 1),
      "theta must be [batch, 2, 3] for a size of 4 entries, or [batch, 3, 4] for one of 5, but is ",
      theta.shape(), " and the size is ", size.type());
  const auto column = [&](int64_t index) {
    return theta.picked(2, index).unsqueezed(range_of_axes(1, rank + 1));
  };
  Term grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term count = size.sliced(0, axis + 2, axis + 3);
    const Term twice = count.apply("iota").as(HXR_F64) * 2;
    const Term extent = count.as(HXR_F64);
    const Term places =
        (node.flag("align_corners") ? twice / (extent - 1).with("max", 1) : (twice + 1) / extent) -
        1;
    grid = grid + places.as(theta.dtype()).unsqueezed(range_of_axes(1, rank - axis + 1)) *
                      column(rank - 1 - axis);
  }
  return {grid};
}

/// Returns the coordinate along one axis that each tap of each window would read with no offset, as
/// [taps × windows].
Term undeformed(Node node, const Term& weights, const Term& offsets, int64_t axis) {
  const int64_t rank = weights.rank() - 2;
  const auto setting = [&](const char* name) { return weights.count(node.ints(name)[axis]); };
  const Term taps = weights.positions(axis + 2) * setting("dilations") - setting("pads");
  const Term starts = offsets.positions(axis + 2) * setting("strides");
  return (taps.unsqueezed(range_of_axes(1, 2 * rank - axis)) +
          starts.unsqueezed(range_of_axes(1, rank - axis)))
      .with("expand", weights.extents(2, rank + 2).joined({offsets.extents(2, rank + 2)}))
      .flat();
}

/// Deformable convolution (Dai and others, 2017), as a deformable im2col and a pointwise
/// convolution:
///
///   y[p] = Σ over taps k of w[k] × mask[p, k] × x(p × stride + k × dilation - pad + offset[p, k])
///
/// The inputs are x, the weights, the offsets, and optionally a bias and a mask. The offsets give
/// the output's size.
Values lower_deform_conv(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term weights(builder, node.input(1));
  const Term offsets = as_f32_or_f64({builder, node.input(2)});
  const int64_t rank = x.rank() - 2;
  require(rank > 0 && weights.rank() == x.rank() && offsets.rank() == x.rank(), "the weights ",
          weights.shape(), " and the offsets ", offsets.shape(),
          " must have the rank of the input ", x.shape(), ", which must be 3 or more");
  require(std::ssize(node.ints("strides")) == rank && std::ssize(node.ints("dilations")) == rank &&
              std::ssize(node.ints("pads")) >= rank && node.integer("offset_groups") > 0,
          "the strides, dilations and pads must cover the ", rank,
          " spatial axes, and the offset groups must be positive, but they are ",
          node.ints("strides", {}), ", ", node.ints("dilations", {}), ", ", node.ints("pads", {}),
          " and ", node.integer("offset_groups"));
  const Term groups = x.count(node.integer("offset_groups"));
  const Term batch = x.extent(0) * groups;
  const Term taps = weights.volume(2, x.rank());
  const Term windows = offsets.volume(2, x.rank());
  const Term shifts = offsets.reshaped({batch, taps, x.count(rank), windows});
  std::vector<Term> places;
  for (int64_t axis = 0; axis < rank; ++axis) {
    places.push_back(shifts.picked(2, axis).reshaped({batch, taps * windows}) +
                     undeformed(node, weights, offsets, axis).as(offsets.dtype()));
  }
  Term samples =
      sample(x.reshaped({batch, x.extent(1) / groups, x.extents(2, x.rank())}), places, {});
  if (const Value mask = node.input(4)) {
    samples = samples * Term(builder, mask).reshaped({batch, taps * windows, x.count(1)});
  }
  const Term columns =
      samples.transposed({0, 2, 1}).reshaped({x.extent(0), x.extent(1) * taps, windows});
  const Term filters = weights.reshaped({weights.extent(0), weights.extent(1) * taps, x.count(1)});
  const Term y(builder,
               builder.op("conv", {columns, filters, builder.ints({0, 0}), node.input(3)},
                          {{"strides", 1}, {"dilations", 1}, {"groups", node.integer("groups")}}));
  return {y.reshaped({y.extents(0, 2), offsets.extents(2, x.rank())})};
}

}  // namespace

Ops grid_sample_ops() {
  return {
      {.name = "grid_sample",
       .inputs = 2,
       .attributes = "mode padding align_corners",
       .lower = lower_grid_sample},
      {.name = "affine_grid",
       .inputs = 2,
       .attributes = "align_corners",
       .lower = lower_affine_grid},
      {.name = "deform_conv",
       .inputs = {3, 5},
       .attributes = "strides dilations pads groups offset_groups",
       .lower = lower_deform_conv},
  };
}

}  // namespace hexrun::base
