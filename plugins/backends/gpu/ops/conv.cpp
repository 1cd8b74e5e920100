// Convolution, its transpose, and pooling, along one or two axes. Results have their channels last.
#include <numeric>

#include "gpu/ops/gemm.hpp"
#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

using base::WindowAxis;

/// So that no thread of `window` runs for long.
constexpr int64_t kMostTaps = 1 << 14;

void check_convolution(Node node) {
  check_f32(node);
  supported_if(node.input(0).rank() <= 4, "its windows have one or two axes");
}

void check_pooling(Node node) {
  check_convolution(node);
  supported_if(count_elements(node.ints("window")) <= kMostTaps, "its windows have at most ",
               kMostTaps, " taps");
}

/// A line is a picture of one row.
View as_picture(const View& view) {
  return view.shape.size() == 3 ? arranged(view, {0, 1, kNew, 2}) : view;
}

std::array<WindowAxis, 2> window_of(const Planner& planner, Node node, Dims sizes,
                                    size_t pads_input) {
  const base::Window window = base::window_of(
      node, sizes, planner.tensor(node.input(pads_input)).elements<const int64_t>());
  return {window.size() == 2 ? window[0] : WindowAxis(), window.back()};
}

Slide slide_of(const WindowAxis& window, int64_t cells, bool counts_pads = false) {
  return {.taps = static_cast<int>(window.size),
          .stride = static_cast<int>(window.stride),
          .dilation = static_cast<int>(window.dilation),
          .before = static_cast<int>(window.before),
          .cells = static_cast<int>(cells),
          .counted_begin = static_cast<int>(counts_pads ? -window.before : 0),
          .counted_end = static_cast<int>(cells + (counts_pads ? window.after : 0))};
}

void launch_window(Planner& planner, Work& work, int mode) {
  work.task.mode = mode;
  planner.launch_quads("window", work,
                       work.task.along_y.taps * (work.task.along_x.taps + int64_t{2}));
}

/// From [image, channel, y, x] to the six axes.
View grouped(const View& tensor, int64_t groups) {
  return arranged(with_split_axis(as_picture(tensor), 1, groups), {kNew, 1, 0, 3, 4, 2});
}

/// The weights, as [-, group, input channel, y, x, output channel].
View grouped_weights(Node node, const View& weights) {
  const View split = with_split_axis(as_picture(weights), 0, node.integer("groups"));
  return arranged(split, node.is("conv") ? Axes{kNew, 0, 2, 3, 4, 1} : Axes{kNew, 0, 1, 3, 4, 2});
}

/// Where each group reads one channel, the quads run across the groups.
void launch_convolution(Planner& planner, Work work) {
  const View& weights = *work.input(SLOT_B);
  const int64_t groups = weights.shape[kGroup];
  if (weights.shape[kImage] != 1 || groups == 1 ||
      weights.shape[kY] * weights.shape[kX] > kMostTaps) {
    launch_product(planner, work);
    return;
  }
  for (std::optional<View>& view : work.views) {
    if (view) {
      view = arranged(*view, {kOuter, kChannel, kImage, kY, kX, kGroup});
    }
  }
  launch_window(planner, work, MODE_DEPTHWISE);
}

/// The results `first`, `first + stride`... of a transposed convolution are a plain convolution,
/// with the few taps that reach them, which slides backwards.
Work phase_of(Work work, Axis axis, const WindowAxis& window, int64_t first) {
  const int64_t common = std::gcd(window.stride, window.dilation);
  const int64_t tap_step = window.stride / common;
  const auto reach = [&](int64_t tap) { return first + window.before - tap * window.dilation; };
  int64_t tap = 0;
  while (tap < window.size && reach(tap) % window.stride != 0) {
    ++tap;
  }
  const int64_t taps = divide_up(window.size - tap, tap_step);
  const int64_t count = divide_up(work.result().shape[axis] - first, window.stride);
  work.change_results(
      [&](const View& view) { return view.sliced(axis, first, count, window.stride); });
  work.input(SLOT_B) = work.input(SLOT_B)->sliced(axis, taps > 0 ? tap : 0, taps, tap_step);
  const WindowAxis plain{taps, 1, -window.dilation / common, -reach(tap) / window.stride};
  (axis == kY ? work.task.along_y : work.task.along_x) =
      slide_of(plain, work.input(SLOT_A)->shape[axis]);
  return work;
}

void plan_convolution(Planner& planner, const Unit& unit) {
  const Node node = unit.head;
  const int64_t groups = node.integer("groups");
  const auto [along_y, along_x] =
      window_of(planner, node, planner.shape(node.input(1)).subspan(2), 2);
  Work work = planner.begin(unit, sdk::channels_last(unit.result.rank()));
  if (node.input(3)) {
    Axes axes(unit.result.rank(), kNew);
    axes[1] = 0;
    work.prepend({OP_ADD},
                 arranged(planner.view(node.input(3)), axes).broadcast_to(work.result().shape));
  }
  work.change_results([&](const View& view) { return grouped(view, groups); });
  work.input(SLOT_A) = grouped(planner.view(node.input(0)), groups);
  work.input(SLOT_B) = grouped_weights(node, planner.view(node.input(1)));
  if (node.is("conv")) {
    work.task.along_y = slide_of(along_y, work.input(SLOT_A)->shape[kY]);
    work.task.along_x = slide_of(along_x, work.input(SLOT_A)->shape[kX]);
    launch_convolution(planner, work);
    return;
  }
  for (int64_t y = 0; y < std::min(along_y.stride, work.result().shape[kY]); ++y) {
    for (int64_t x = 0; x < std::min(along_x.stride, work.result().shape[kX]); ++x) {
      launch_convolution(planner, phase_of(phase_of(work, kY, along_y, y), kX, along_x, x));
    }
  }
}

/// Each phase is a dispatch.
void check_transposed(Node node) {
  constexpr int64_t kMostPhases = 1024;
  check_convolution(node);
  supported_if(count_elements(node.ints("strides")) <= kMostPhases, "the strides are too large");
}

/// The taps come first, and the output channels last.
Order weights_order(Node node) {
  Order order = sdk::row_major(node.input(1).rank());
  if (node.is("conv")) {
    std::swap(order[0], order[1]);
  }
  std::rotate(order.begin(), order.begin() + 2, order.end());
  return order;
}

void plan_pooling(Planner& planner, const Unit& unit) {
  const Node node = unit.head;
  const auto [along_y, along_x] = window_of(planner, node, node.ints("window"), 1);
  Work work = planner.begin(unit, sdk::channels_last(unit.result.rank()));
  work.change_results([](const View& view) { return grouped(view, 1); });
  work.input(SLOT_A) = grouped(planner.view(node.input(0)), 1);
  work.task.along_y = slide_of(along_y, work.input(SLOT_A)->shape[kY], node.flag("count_pads"));
  work.task.along_x = slide_of(along_x, work.input(SLOT_A)->shape[kX], node.flag("count_pads"));
  launch_window(planner, work, node.is("max_pool") ? MODE_MAX_POOL : MODE_AVERAGE_POOL);
}

}  // namespace

Operators convolution_operators() {
  std::vector<std::string_view> kernels = product_kernels();
  kernels.emplace_back("window");
  return {{"conv", check_convolution, plan_convolution, kernels, true, weights_order},
          {"conv_transpose", check_transposed, plan_convolution, kernels, true, weights_order},
          {"max_pool", check_pooling, plan_pooling, {"window"}},
          {"average_pool", check_pooling, plan_pooling, {"window"}}};
}

}  // namespace hexrun::gpu
