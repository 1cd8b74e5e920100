// `window_cells`, the index table of im2col, and `covering_pads`, which makes every window of a
// pooling whole.
#include "checks.hpp"

namespace hexrun::base {
namespace {

/// The index table of im2col. For an image of the given size, it holds the flat index that each tap
/// of each window reads: [taps, windows along each axis...].
Values lower_window_cells(Node node, Builder builder) {
  const Term extents(builder, node.input(0));
  const Dims window = node.ints("window");
  const Dims strides = node.ints("strides");
  const Dims dilations = node.ints("dilations");
  const int64_t rank = std::ssize(window);
  for (const Dims list : {window, strides, dilations}) {
    require(
        rank > 0 && std::ssize(list) == rank && std::ranges::min(list) > 0 &&
            std::ranges::max(list) <= INT32_MAX,
        "the window, strides and dilations must be lists of one length, with entries from 1 to ",
        INT32_MAX, ", but are ", window, ", ", strides, " and ", dilations);
  }
  Term taps = extents.list({0});
  Term starts = extents.number(0);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Term extent = extents.sliced(0, axis, axis + 1);
    const Term stride = extents.count(strides[axis]);
    const Term room = extent - extents.count((window[axis] - 1) * dilations[axis] + 1);
    const Term steps = extents.count(window[axis]).apply("iota") * extents.count(dilations[axis]);
    taps = (taps.unsqueezed({1}) * extent + steps).flat();
    starts = starts.unsqueezed({axis}) * extent + ((room + stride) / stride).apply("iota") * stride;
  }
  return {taps.unsqueezed(range_of_axes(1, rank + 1)) + starts};
}

/// Gives a pooling's pads, enlarged at the end of any axis where the first window would overhang by
/// less than a stride. The pooling then has the windows of `keep_partial`, which `arg_max_pool`
/// does not take.
Values lower_covering_pads(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Term pads(builder, node.input(1));
  const int64_t rank = x.rank() - 2;
  const auto list = [&](const char* name) { return x.list(node.ints(name, {})); };
  const Term before = pads.sliced(0, 0, rank);
  const Term after = pads.sliced(0, rank, INT64_MAX);
  const Term span = (list("window") - 1) * list("dilations") + 1;
  const Term lacking = (span - before - x.extents(2, x.rank()) - after).with("max", 0);
  return {before.joined({lacking.with("less", list("strides")).select(after + lacking, after)})};
}

}  // namespace

Ops im2col_ops() {
  return {
      {.name = "covering_pads",
       .inputs = 2,
       .attributes = "window strides dilations",
       .lower = lower_covering_pads},
      {.name = "window_cells",
       .attributes = "window strides dilations",
       .lower = lower_window_cells},
  };
}

}  // namespace hexrun::base
