// `grid_sample`, `affine_grid` and `deform_conv`, which interpolate at coordinates that come from
// data. The grids are those of Jaderberg and others, "Spatial Transformer Networks" (2015).
#include "checks.hpp"

namespace hexrun::base {
namespace {

/// Returns [batch, points, channels]. `places` has one tensor of [batch, points] coordinates, in
/// pixels, for each spatial axis.
Term sample(Builder builder, const Term& images, Values places, sdk::Attributes attributes) {
  places.insert(places.begin(), images);
  return {builder, builder.op(op_name(OpKind::kSample), std::move(places), std::move(attributes))};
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
  const bool align_corners = node.flag("align_corners");
  const sdk::Attributes how{{"mode", node.string("mode")},
                            {"padding", node.string("padding")},
                            {"align_corners", align_corners}};
  const Term points = grid.reshaped({x.extent(0), grid.volume(1, last), x.count(last - 1)});
  Values places;
  for (int64_t axis = 2; axis <= last; ++axis) {
    const Term share = points.picked(2, last - axis) + 1;
    const Term extent = x.extent(axis).as(grid.dtype());
    places.push_back((align_corners ? share * (extent - 1) : share * extent - 1) / 2);
  }
  return {sample(builder, x, places, how)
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
  Values places;
  for (int64_t axis = 0; axis < rank; ++axis) {
    places.push_back(shifts.picked(2, axis).reshaped({batch, taps * windows}) +
                     undeformed(node, weights, offsets, axis).as(offsets.dtype()));
  }
  Term samples = sample(builder, x.reshaped({batch, x.extent(1) / groups, x.extents(2, x.rank())}),
                        places, {{"mode", "linear"}, {"padding", "zeros"}});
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
