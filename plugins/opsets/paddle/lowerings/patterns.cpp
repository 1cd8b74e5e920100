// Operators that repeat, pad, crop and shuffle a tensor in a regular pattern.
#include <map>

#include "lowerings/window.hpp"

namespace hexrun::paddle {
namespace {

/// The shorter of the tensor's axes and the counts gets 1s in front.
Value tiled(const Site& site, const Term& x, Value counts) {
  supported_if(counts.type().has_shape(), "a list of repeat counts whose length is unknown is not implemented");
  require(counts.type().size() <= HXR_MAX_RANK, "the repeat counts must not cover more than ", HXR_MAX_RANK, " axes, but are ", counts.type());
  const int64_t surplus = counts.type().size() - x.rank();
  return x.unsqueezed(range_of_axes(0, surplus))
      .with("tile", site.joined({x.list(Shape(std::max<int64_t>(-surplus, 0), 1)), counts}));
}

Value tile(Site& site) {
  return tiled(site, site.term("X"),
               site.int_list("repeat_times", {"RepeatTimes", "repeat_times_tensor"}));
}

/// The first forms of `expand` and `expand_as` repeat, and do not broadcast.
Value expand(Site& site) {
  const Term x = site.term("X");
  const Value counts = site.int_list("expand_times", {"ExpandTimes", "expand_times_tensor"});
  return tiled(site, x,
               counts.type().has_shape() ? counts : site.reshaped(counts, Shape{x.rank()}));
}

Value expand_as(Site& site) {
  const Term x = site.term("X");
  const Term target = site.term("target_tensor").apply("shape");
  return x.with("tile", target / x.apply("shape")).reshaped({target});
}

/// A -1 keeps the tensor's extent.
Value broadcast(const Site& site, Value target) {
  const Term extents = site.term(target);
  return site.term("X").with("expand",
                             extents.with("equal", -1).select(extents.number(1), extents));
}

Value expand_v2(Site& site) {
  return broadcast(site, site.int_list("shape", {"Shape", "expand_shapes_tensor"}));
}

Value expand_as_v2(Site& site) {
  const Value like = site.optional("Y") ? site.in("Y") : site.optional("target_tensor");
  return broadcast(site, like ? site.op("shape", {like}) : site.int_list("target_shape"));
}

Value broadcast_tensors(Site& site) {
  site.set("Out", broadcast_together(site, site.list("X")));
  return {};
}

Value meshgrid(Site& site) {
  Values grids = site.list("X");
  Values extents;
  for (Value& grid : grids) {
    const Term list = site.term(grid).flat();
    grid = site.aligned(list, std::ssize(extents), std::ssize(grids));
    extents.push_back(list.extent(0));
  }
  for (Value& grid : grids) {
    grid = site.op("expand", {grid, site.joined(extents)});
  }
  site.set("Out", grids);
  return {};
}

Value flip(Site& site) {
  const Term x = site.term("X");
  return x.apply("flip", {{"axes", normalize_axes(site.fixed_ints("axis"), x.rank())}});
}

/// With no axes, it rolls the elements as one list.
Value roll(Site& site) {
  const Term x = site.term("X");
  const Shape axes = normalize_axes(site.ints("axis"), x.rank());
  const Term shifts = site.term(site.int_list("shifts", {"ShiftsTensor"}));
  Term rolled = axes.empty() ? x.flat() : x;
  for (int64_t i = 0; i < std::max<int64_t>(std::ssize(axes), 1); ++i) {
    const int64_t axis = axes.empty() ? 0 : axes[i];
    const Term sources = rolled.positions(axis) - shifts.gathered(0, shifts.count(i));
    rolled = rolled.gathered(axis, sources.with("mod", rolled.extent(axis)));
  }
  return rolled.reshaped({x.apply("shape")});
}

Value triangle(Site& site) {
  return site.op("triangle", {site.in("X"), site.builder.ints({site.integer("diagonal", 0)})},
                 {{"upper", !site.flag("lower")}});
}

/// `given` has the start and the end of each of the axes in turn.
Value padded(const Site& site, Value given, const Shape& axes, std::string_view fill) {
  static const std::map<std::string_view, std::string_view> modes{{"constant", "constant"},
                                                                  {"reflect", "reflect"},
                                                                  {"edge", "edge"},
                                                                  {"replicate", "edge"},
                                                                  {"circular", "wrap"}};
  const Term x = site.term("X");
  const std::string_view mode = site.string("mode", "constant");
  const int64_t count = 2 * std::ssize(axes);
  supported_if(modes.contains(mode), "attribute 'mode' must be constant, reflect, edge, replicate or circular, but is '", mode, "'");
  Shape places(2 * x.rank(), count);
  for (int64_t i = 0; i < count; ++i) {
    places[i % 2 * x.rank() + axes[i / 2]] = i;
  }
  const Term pads = site.term(site.reshaped(given, Shape{count})).joined({x.count(0)});
  return x.padded(pads.gathered(0, x.list(places)), site.scalar_like(x, fill, fill, 0),
                  modes.at(mode));
}

Value pad(Site& site) {
  return padded(site, site.int_list("paddings"), range_of_axes(0, site.in("X").rank()),
                "pad_value");
}

/// `pad2d` names its axes from the first, and `pad3d` from the last.
template <int64_t Axes>
Value pad_image(Site& site) {
  require(site.in("X").rank() == Axes + 2, "input 'X' must have rank ", Axes + 2, ", but is ",
          site.in("X").type());
  const int64_t first = site.channels_last("data_format") ? 1 : 2;
  Shape axes = range_of_axes(first, first + Axes);
  if (Axes == 3) {
    std::ranges::reverse(axes);
  }
  return padded(site, site.int_list("paddings", {"Paddings"}), axes,
                Axes == 2 ? "pad_value" : "value");
}

/// A size of -1 takes all that follows the offset.
Value crop(Site& site) {
  const Term x = site.term("X");
  const Value given = site.int_list("offsets", {"Offsets", "OffsetsTensor"});
  const Term starts = given.type().size() == 0 ? x.list(Shape(x.rank())) : site.term(given);
  const Value listed = site.int_list("shape", {"Shape", "ShapeTensor"});
  const Term wanted = site.term(site.optional("Y") ? site.op("shape", {site.in("Y")}) : listed);
  const Term sizes = wanted.with("equal", -1).select(x.apply("shape") - starts, wanted);
  const Values operands{x, starts, starts + sizes, x.list(Shape(x.rank(), 1))};
  return site.reshaped(site.op("slice", operands, {{"axes", range_of_axes(0, x.rank())}}), sizes);
}

Value pixel_shuffle(Site& site) {
  const Window window(site, "X");
  return window.restored(
      site.op("depth_to_space", {window.input()}, {{"side", site.integer("upscale_factor", 1)}}));
}

Value pixel_unshuffle(Site& site) {
const Window window(site, "X");
return window.restored(base::space_to_depth(site.term(window.input()), site.integer("downscale_factor", 1), false));
}

Value shuffle_channel(Site& site) {
  const Window window(site, "X");
  const Term x = site.term(window.input());
  const int64_t groups = site.integer("group", site.integer("groups", 1));
  return window.restored(x.apply("channel_groups", {{"groups", groups}})
                             .transposed({0, 2, 1, 3, 4})
                             .reshaped({x.apply("shape")}));
}

/// The first share of the channels comes from the frame before, and the second from the one after.
Value temporal_shift(Site& site) {
  const Window window(site, "X");
  const Term x = site.term(window.input());
  const Term length = x.count(site.integer("seg_num"));
  const Term frames = x.reshaped({x.extent(0) / length, length, x.extents(1, 4)});
  const auto channel = [&](double shares) {
    return (x.extent(1).as(HXR_F32) * (shares * site.real("shift_ratio", 0.25))).as(HXR_I64);
  };
  const Term delayed = frames.sliced(2, x.count(0), channel(1)).padded(1, x.count(1), x.count(-1));
  const Term early = frames.sliced(2, channel(1), channel(2)).padded(1, x.count(-1), x.count(1));
  return window.restored(delayed.joined({early, frames.sliced(2, channel(2), x.extent(1))}, 2)
                             .reshaped({x.apply("shape")}));
}

/// im2col, which gives [batch, channels × taps, rows, columns]. The paddings are the top, left,
/// bottom and right.
Term im2col(const Site& site, std::string_view window) {
  const Term x = site.term(Window(site, "X").input());
  const Shape given = site.ints("paddings", {0, 0});
  require(given.size() == 2 || given.size() == 4, "attribute 'paddings' must have 2 or 4 values, but is ", given);
  const Term whole = x.padded(
      x.list({0, 0, given[0], given[1], 0, 0, given.end()[-2], given.back()}), x.number(0));
  const Term cells =
      whole.extents(2, 4).apply("window_cells", {{"window", site.ints(window)},
                                                 {"strides", site.ints("strides", {1, 1})},
                                                 {"dilations", site.ints("dilations", {1, 1})}});
  return whole.reshaped({x.extents(0, 2), whole.volume(2, 4)})
      .gathered(2, cells)
      .reshaped({x.extent(0), x.extent(1) * cells.extent(0), cells.extents(1, 3)});
}

Value unfold(Site& site) {
  const Term columns = im2col(site, "kernel_sizes");
  return columns.reshaped({columns.extents(0, 2), columns.volume(2, 4)});
}

/// Which of the windows lie in the part of each image that is not padding. Y has those parts' sizes
/// before they were divided by out_stride. Paddle passes over it in a batch of one.
Term real_windows(const Site& site, const Term& columns) {
  const Shape pads = site.ints("paddings", {0, 0});
  const Term shrink = columns.list(site.ints("out_stride", {1, 1}));
  const Term sizes = (site.term("Y").as(HXR_I64) + shrink - 1) / shrink;
  const Term padded =
      sizes + columns.list({pads[0], pads[1]}) + columns.list({pads.end()[-2], pads.back()});
  const Term counts =
      (padded - columns.list(site.ints("kernels"))) / columns.list(site.ints("strides", {1, 1})) +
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
Value im2sequence(Site& site) {
  const Term columns = im2col(site, "kernels");
  const Term rows = columns.transposed({0, 2, 3, 1}).apply("flatten", {{"axis", 3}});
  const Term marks = columns.extent(0) + 1;
  if (!site.optional("Y")) {
    site.set("Out@lod", {marks.joined({marks.apply("iota") * columns.volume(2, 4)})});
    return rows;
  }
  const Term kept = real_windows(site, columns);
  const Term lengths = kept.as(HXR_I64).reduced("reduce_sum", Shape{1, 2}, false);
  site.set("Out@lod", {marks.joined({marks.count(0), lengths.apply("cum_sum", {{"axis", 0}})})});
  return rows.gathered(0, kept.flat().apply("non_zero").flat());
}

}  // namespace

Ops pattern_ops() {
  return {
      lowered_at_known_rank("tile", tile),
      lowered("expand", expand),
      lowered("expand_as", expand_as),
      lowered("expand_v2", expand_v2),
      lowered("expand_as_v2", expand_as_v2),
      lowered("broadcast_tensors", broadcast_tensors),
      lowered("meshgrid", meshgrid),
      lowered("flip", flip),
      lowered("reverse", flip),
      lowered("roll", roll),
      lowered("tril_triu", triangle),
      lowered("pad", pad),
      lowered("pad2d", pad_image<2>),
      lowered("pad3d", pad_image<3>),
      lowered("crop", crop),
      lowered("crop_tensor", crop),
      lowered("pixel_shuffle", pixel_shuffle),
      lowered("shuffle_channel", shuffle_channel),
      lowered("channel_shuffle", shuffle_channel),
      lowered("pixel_unshuffle", pixel_unshuffle),
      lowered("temporal_shift", temporal_shift),
      lowered("unfold", unfold, "Y"),
      lowered("im2sequence", im2sequence),
  };
}

}  // namespace hexrun::paddle
