// `unfold` and `im2sequence`, which are both im2col.
#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

/// im2col, which gives [batch, channels × taps, rows, columns]. The paddings are the top, left,
/// bottom and right.
Term im2col(const LoweringContext& context, std::string_view window) {
  const Term x = context.term(Window(context, "X").input());
  const Shape given = context.ints("paddings", {0, 0});
  require(given.size() == 2 || given.size() == 4,
          "attribute 'paddings' must have 2 or 4 values, but is ", given);
  const Term whole = x.padded(
      x.list({0, 0, given[0], given[1], 0, 0, given.end()[-2], given.back()}), x.number(0));
  const Term cells =
      whole.extents(2, 4).apply("window_cells", {{"window", context.ints(window)},
                                                 {"strides", context.ints("strides", {1, 1})},
                                                 {"dilations", context.ints("dilations", {1, 1})}});
  return whole.reshaped({x.extents(0, 2), whole.volume(2, 4)})
      .gathered(2, cells)
      .reshaped({x.extent(0), x.extent(1) * cells.extent(0), cells.extents(1, 3)});
}

Value unfold(LoweringContext& context) {
  const Term columns = im2col(context, "kernel_sizes");
  return columns.reshaped({columns.extents(0, 2), columns.volume(2, 4)});
}

/// Which of the windows lie in the part of each image that is not padding. Y has those parts' sizes
/// before they were divided by out_stride. Paddle passes over it in a batch of one.
Term real_windows(const LoweringContext& context, const Term& columns) {
  const Shape pads = context.ints("paddings", {0, 0});
  const Term shrink = columns.list(context.ints("out_stride", {1, 1}));
  const Term sizes = (context.term("Y").as(HXR_I64) + shrink - 1) / shrink;
  const Term padded =
      sizes + columns.list({pads[0], pads[1]}) + columns.list({pads.end()[-2], pads.back()});
  const Term counts = (padded - columns.list(context.ints("kernels"))) /
                          columns.list(context.ints("strides", {1, 1})) +
                      1;
  const auto within = [&](int64_t axis) {
    return columns.extent(2 + axis).apply("iota").with("less", counts.sliced(1, axis, axis + 1));
  };
  return within(0)
      .unsqueezed({2})
      .with("and", within(1).unsqueezed({1}))
      .with("or", columns.extent(0).with("equal", 1));
}

/// Each image is a sequence, and each window a row.
Value im2sequence(LoweringContext& context) {
  const Term columns = im2col(context, "kernels");
  const Term rows = columns.transposed({0, 2, 3, 1}).apply("flatten", {{"axis", 3}});
  const Term marks = columns.extent(0) + 1;
  if (!context.optional("Y")) {
    context.set("Out@lod", {marks.joined({marks.apply("iota") * columns.volume(2, 4)})});
    return rows;
  }
  const Term kept = real_windows(context, columns);
  const Term lengths = kept.as(HXR_I64).reduced("reduce_sum", Shape{1, 2}, false);
  context.set("Out@lod", {marks.joined({marks.count(0), lengths.apply("cum_sum", {{"axis", 0}})})});
  return rows.gathered(0, kept.flat().apply("non_zero").flat());
}

}  // namespace

Ops im2col_ops() {
  return {
      lowered("unfold", unfold, "Y"),
      lowered("im2sequence", im2sequence),
  };
}

}  // namespace hexrun::paddle
