// `resize`, in any mode. Interpolation is separable, so each axis that changes is a step of its
// own. Nearest-neighbour resizing of an image is one step, which depth-first tiling can take.
#include "common/resized_axis.hpp"
#include "common/table.hpp"
#include "cpu/copy/kernels.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/block_loop.hpp"
#include "cpu/sampling/tap_list.hpp"

namespace hexrun::cpu {
namespace {

/// Nearest pixels are listed while a plan is made, which no deadline ends, so only up to this many.
constexpr int64_t kMaxListedPixels = 1 << 20;

/// Resamples one axis. Each output position is a blend of whole slices of the input.
class AxisResize {
 public:
  AxisResize(const Kernels& kernels, const View& input, const View& output, size_t axis,
             const ResizedAxis& resized)
      : kernels_(kernels),
        input_(input),
        output_(output),
        axis_(axis),
        resized_(resized),
        outer_(loops_over<2>({input_.sliced(axis, 0, 1), output_.sliced(axis, 0, 1)},
                             output_.order())),
        columns_(take_columns()),
        rows_(take_rows()) {}

  void operator()(const Frame& frame) {
    list_taps();
    const int64_t positions = resized_.positions();
    const int64_t slice_work = rows_.count * columns_.count * resized_.most_taps();
    parallel_for_ranges(
        outer_.count() * positions, divide_up(2 * kTaskElements, slice_work),
        [&](Range slices, size_t) {
          for (int64_t line = slices.begin / positions; line * positions < slices.end; ++line) {
            const auto at = outer_.offsets(line);
            blend({std::max<int64_t>(slices.begin - line * positions, 0),
                   std::min(slices.end - line * positions, positions)},
                  frame.data<float>(input_) + at[0], frame.data<float>(output_) + at[1]);
          }
        });
  }

 private:
  using Loop = sdk::LoopNest<2>::Loop;

  /// The first run lists the taps, so that a deadline can end that. The next run then continues.
  void list_taps() {
    taps_.reserve(resized_.positions(), resized_.positions() * resized_.most_taps());
    while (taps_.rows() < resized_.positions()) {
      constexpr int64_t kOperationsOfATap = 64;
      poll_cancellation(kOperationsOfATap * resized_.most_taps());
      for (const base::Resampling::Tap& tap : resized_.taps(taps_.rows())) {
        taps_.add(tap.index * input_.strides[axis_], static_cast<float>(tap.weight));
      }
      taps_.end_row();
    }
  }

  /// The columns are contiguous, or there is just one.
  Loop take_columns() {
    const bool is_contiguous =
        !outer_.loops().empty() && outer_.loops().back().steps == std::array<int64_t, 2>{1, 1};
    return is_contiguous ? outer_.take_innermost() : Loop();
  }

  /// A second loop is part of a slice only if it lies inside the axis, so writes stay in order.
  Loop take_rows() {
    const bool inside =
        !outer_.loops().empty() && outer_.loops().back().steps[1] < output_.strides[axis_];
    return inside ? outer_.take_innermost() : Loop();
  }

  void blend(Range positions, const float* from, float* to) const {
    const int64_t stride = output_.strides[axis_];
    const int64_t at_once = rows_.count == 1 ? positions.size() : 1;
    for (int64_t first = positions.begin; first < positions.end; first += at_once) {
      for (int64_t row = 0; row < rows_.count; ++row) {
        kernels_.sampling->blend({at_once, columns_.count}, taps_.from(first),
                                 from + row * rows_.steps[0],
                                 {to + first * stride + row * rows_.steps[1], stride});
      }
    }
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  size_t axis_;
  ResizedAxis resized_;
  TapList taps_;
  sdk::LoopNest<2> outer_;
  Loop columns_;
  Loop rows_;
};

/// Copies the nearest pixel of an image, along both axes at once.
class NearestResize : public RowWork {
 public:
  NearestResize(const Kernels& kernels, const View& input, const View& output,
                const ResizedAxis& down, const ResizedAxis& across)
      : kernels_(kernels),
        input_(input),
        output_(output),
        rows_(sources(down)),
        columns_(sources(across)) {}

  void run(const Frame& frame) const override {
    const int64_t height = std::ssize(rows_);
    const int64_t per_task = kTaskElements / (output_.shape[kWidth] * output_.shape[kChannel]);
    parallel_for_ranges(output_.shape[kBatch] * height, per_task, [&](Range rows, size_t thread) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        run_rows(frame, row / height, {row % height, row % height + 1}, thread);
      }
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t /*thread*/) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (auto next = columns_.begin(); next != columns_.end();) {
        const auto first = std::exchange(
            next, std::find_if(next, columns_.end(), [&](int64_t x) { return x != *next; }));
        kernels_.copy->copy_x32(
            {next - first, output_.shape[kChannel]},
            {frame.data<float>(input_) + offset_of(input_, {image, rows_[y], *first}), 0},
            {frame.data<float>(output_) + offset_of(output_, {image, y, first - columns_.begin()}),
             output_.strides[kWidth]});
      }
      poll_cancellation(output_.shape[kWidth] * output_.shape[kChannel]);
    }
  }

  Range input_rows(Range rows) const override {
    const auto source = [&](int64_t y) {
      return rows_[std::clamp<int64_t>(y, 0, std::ssize(rows_) - 1)];
    };
    return {source(rows.begin), source(rows.end - 1) + 1};
  }

 private:
  static base::Table<int64_t> sources(const ResizedAxis& axis) {
    base::Table<int64_t> indices(axis.positions());
    for (int64_t position = 0; position < axis.positions(); ++position) {
      indices[position] = axis.taps(position)[0].index;
    }
    return indices;
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  base::Table<int64_t> rows_;
  base::Table<int64_t> columns_;
};

using ChangedAxes = std::map<int64_t, ResizedAxis>;

ChangedAxes changed_axes(Planner& planner, const base::Resize& node) {
  const auto all = base::resize_axes(node, planner.shape(node.x()), planner.tensor(node.target()));
  ChangedAxes changed;
  for (size_t i = 0; i < all.size(); ++i) {
    if (const ResizedAxis axis(node, all[i]); !axis.is_identity()) {
      changed.emplace(node.axes()[i], axis);
    }
  }
  return changed;
}

/// A step along an inner axis is the slowest, so it is done where the tensor is smallest.
Axes order_of_steps(const ChangedAxes& changed, Dims input_shape) {
  Axes shrinking;
  Axes growing;
  for (const auto& [axis, resized] : changed) {
    resized.positions() < input_shape[axis] ? shrinking.push_back(axis) : growing.insert(0, axis);
  }
  std::ranges::copy(growing, std::back_inserter(shrinking));
  return shrinking;
}

/// A caller's tensor is row-major, and is best changed while it is small.
Order layout_for(const Planner& planner, const base::Resize& node, const View& input) {
  const bool grows = planner.tensor(node.output()).size() > input.size();
  if (grows && node.output().is_output()) {
    return row_major(input.shape.size());
  }
  const bool has_wide_pixels =
      input.shape.size() > 2 && input.shape[kChannel] >= planner.kernels().lanes;
  return grows && has_wide_pixels ? channels_last(input.shape.size()) : input.order();
}

Operation compile_resize(Compiler& compiler, Node node) {
  const base::Resize resize(node);
  return [=, x = compiler.keep(resize.x())](Planner& planner) {
    const ChangedAxes changed = changed_axes(planner, resize);
    const Order order = layout_for(planner, resize, planner.view(x));
    View current = changed.empty() ? planner.view(x) : planner.contiguous(x, order);
    if (base::Resampling(node).is_nearest() && order == channels_last(kImageRank) &&
        changed.size() == 2 && changed.contains(kHeight) && changed.contains(kWidth) &&
        changed.at(kHeight).positions() + changed.at(kWidth).positions() <= kMaxListedPixels) {
      const View output = planner.produce(node.output(), order);
      planner.add_row_step(
          "resize", {current, output},
          std::make_shared<NearestResize>(planner.kernels(), current, output, changed.at(kHeight),
                                          changed.at(kWidth)));
      return;
    }
    size_t left = changed.size();
    for (const int64_t axis : order_of_steps(changed, planner.shape(x))) {
      const ResizedAxis& resized = changed.at(axis);
      Axes shape = current.shape;
      shape[axis] = resized.positions();
      const View next = --left == 0 ? planner.produce(node.output(), order)
                                    : planner.temporary(HXR_F32, shape, order);
      planner.add_step("resize", {current, next},
                       AxisResize(planner.kernels(), current, next, axis, resized));
      current = next;
    }
    planner.define(node.output(), current);
  };
}

void check_resize(Node node) {
  supported_if(!base::Resize(node).region(),
               "the CPU backend does not crop to a region as it resizes");
}

}  // namespace

OperatorRows resize_operators() { return {{OpKind::kResize, compile_resize, check_resize}}; }

}  // namespace hexrun::cpu
