// `max_pool`, `arg_max_pool` and `average_pool`, over any number of spatial axes.
#include <cmath>
#include <limits>

#include "checks.hpp"
#include "convert.hpp"
#include "window_taps.hpp"

namespace hexrun::base {
namespace {

Window pooling_window(Node node, Inputs inputs) {
  const Pool op(node);
  const Dims sizes = op.kernel_shape();
  require(sizes.size() == spatial_axes(inputs[op.x()]).size() && all_known(sizes),
          "the window must have a known size for each spatial axis of ", inputs[op.x()],
          ", but is ", sizes);
  return padded_window(op, sizes, inputs, op.pads());
}

/// Returns the output size along one axis. With `keep_partial`, the quotient is rounded toward
/// zero, or up in `ceil_mode`, and no window is dropped, even one that is larger than the padded
/// input or that starts beyond it. An input that is one stride too short for any window gives an
/// empty result.
int64_t count_positions(const Pool& op, const WindowAxis& window, int64_t extent) {
  if (!all_known(Shape{extent, window.before, window.after})) {
    return HXR_UNKNOWN;
  }
  const int64_t room = extent + window.before + window.after - window.span();
  const bool keeps_partial = op.keep_partial();
  if (!keeps_partial && room / window.stride != -1) {
    return window.positions(extent, op.ceil_mode());
  }
  const bool rounds_up = keeps_partial && op.ceil_mode();
  const int64_t count = (room + (rounds_up ? window.stride - 1 : 0)) / window.stride + 1;
  require(count >= 0, "the window spans ", window.span(),
          " elements, but the padded input has only ", room + window.span());
  return count;
}

template <Kind K>
Types infer_pool(Node node, Inputs inputs) {
  const Pool op(node);
  require_kind(inputs[op.x()], K);
  Shape shape = inputs[op.x()].copy_shape();
  size_t axis = 2;
  for (const WindowAxis& window : pooling_window(node, inputs)) {
    shape[axis] = count_positions(op, window, shape[axis]);
    ++axis;
  }
  return {{inputs[op.x()].dtype, shape}};
}

Cost pool_cost(Node node, Inputs inputs, const TensorView& output) {
  return {0, named_cost(node, inputs, output).remark + window_remark(pooling_window(node, inputs))};
}

/// Folds each window's elements with `combine`, starting from `initial`, and writes `finish(result,
/// position)`.
template <class T, class Combine, class Finish>
void pool(Node node, Call call, T initial, const Combine& combine, const Finish& finish) {
  const Pool op(node);
  const auto out = call.output().elements<T>();
  if (out.empty()) {
    return;
  }
  const Dims cells = spatial_axes(call.input(op.x()));
  const Dims positions = spatial_axes(call.output());
  const int64_t area = count_elements(positions);
  WindowTaps taps(pooling_window(node, call.inputs()), positions, cells);
  auto results = filled<std::conditional_t<std::is_floating_point_v<T>, double, T>>(area, initial);
  const T* in = call.input(op.x()).elements<const T>().data();
  Pacer pacer;
  for (auto next = out.begin(); next != out.end(); in += count_elements(cells)) {
    taps.for_each(
        [&](int64_t, int64_t position, int64_t cell) { combine(results[position], in[cell]); });
    pacer.for_each(area, [&](int64_t position) {
      *next++ = static_cast<T>(finish(std::exchange(results[position], initial), position));
    });
  }
}

/// The maximum skips NaN, as it skips padding.
void run_max_pool(Node node, Call call) {
  dispatch<Kind::kNumber>(call.output().dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    pool<T>(
        node, call, Limits::has_infinity ? -Limits::infinity() : Limits::lowest(),
        [](auto& largest, T x) { largest = x > largest ? x : largest; },
        [](auto largest, int64_t) { return largest; });
  });
}

Types infer_arg_max_pool(Node node, Inputs inputs) {
  return {{HXR_I64, infer_pool<Kind::kNumber>(node, inputs)[0].shape}};
}

/// Gives the flat index, in the whole input, of each window's first maximum, or -1 if the window
/// covers only padding.
void run_arg_max_pool(Node node, Call call) {
  const Pool op(node);
  const auto out = call.output().elements<int64_t>();
  if (out.empty()) {
    return;
  }
  const Dims cells = spatial_axes(call.input(op.x()));
  const Dims positions = spatial_axes(call.output());
  WindowTaps taps(pooling_window(node, call.inputs()), positions, cells);
  Table<double> in = filled<double>(call.input(op.x()).size());
  convert_elements(call.input(op.x()), {HXR_F64, call.input(op.x()).shape(), in.data()});
  const int64_t area = count_elements(positions);
  Pacer().for_each(std::ssize(out), [&](int64_t i) { out[i] = -1; });
  for (int64_t plane = 0; plane < std::ssize(out) / area; ++plane) {
    const int64_t first = plane * count_elements(cells);
    taps.for_each([&](int64_t, int64_t position, int64_t cell) {
      int64_t& best = out[plane * area + position];
      if (best < 0 || in[first + cell] > in[best] || std::isnan(in[best])) {
        best = first + cell;
      }
    });
  }
}

/// Returns the number of taps that each output averages. WindowTaps beyond the padding, which
/// `ceil_mode` can add, never count.
Table<double> divisors(Node node, Call call) {
  const Pool op(node);
  const Window window = pooling_window(node, call.inputs());
  Table<double> counts{1};
  for (size_t i = 0; i < window.size(); ++i) {
    const int64_t extent = call.input(op.x()).dims[i + 2];
    const Range counted =
        op.count_pads() ? Range{-window[i].before, extent + window[i].after} : Range{0, extent};
    const int64_t positions = call.output().dims[i + 2];
    counts = tabulate(std::ssize(counts) * positions, [&](int64_t at) {
      const Range taps = window[i].taps_within(at % positions, counted);
      return counts[at / positions] * static_cast<double>(taps.size());
    });
  }
  return counts;
}

void run_average_pool(Node node, Call call) {
  const Table<double> counts = call.output().size() > 0 ? divisors(node, call) : Table<double>();
  dispatch<Kind::kFloat>(call.output().dtype, [&]<class T>(T) {
    pool<T>(
        node, call, 0, [](double& sum, T x) { sum += x; },
        [&](double sum, int64_t position) { return sum / counts[position]; });
  });
}

Op pooling(OpKind kind, const char* attributes, Types (*infer)(Node, Inputs),
           void (*run)(Node, Call)) {
  return {.name = op_name(kind),
          .inputs = 2,
          .attributes = attributes,
          .shape_inputs = input_mask(1),
          .infer = infer,
          .cost = pool_cost,
          .run = run};
}

}  // namespace

Ops pooling_ops() {
  return {
      pooling(OpKind::kMaxPool, "window strides dilations ceil_mode keep_partial",
              infer_pool<Kind::kNumber>, run_max_pool),
      pooling(OpKind::kArgMaxPool, "window strides dilations ceil_mode", infer_arg_max_pool,
              run_arg_max_pool),
      pooling(OpKind::kAveragePool, "window strides dilations ceil_mode keep_partial count_pads",
              infer_pool<Kind::kFloat>, run_average_pool),
  };
}

}  // namespace hexrun::base
