// `resize`, in any mode. Interpolation is separable, so each axis that changes is a step of its
// own. Nearest-neighbour resizing of an image is one step, which depth-first tiling can take.
#include "common/resized_axis.hpp"
#include "common/table.hpp"
#include "cpu/copy/kernels.hpp"
#include "cpu/elementwise/kernels.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

/// A float sum of more taps would drift.
constexpr size_t kMaxFloatTaps = 1024;

/// Nearest pixels are listed while a plan is made, which no deadline ends, so only up to this many.
constexpr int64_t kMaxListedPixels = 1 << 20;

using Tap = base::Resampling::Tap;
using Taps = std::span<const Tap>;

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
        columns_(outer_.take_innermost()),
        rows_(take_rows()) {}

  void operator()(const Frame& frame) {
    list_taps();
    const int64_t positions = resized_.positions();
    const int64_t per_task = divide_up(kTaskElements, rows_.count * columns_.count);
    parallel_for_ranges(outer_.count() * positions, per_task, [&](Range slices, size_t) {
      for (int64_t i = slices.begin; i < slices.end; ++i) {
        const auto at = outer_.offsets(i / positions);
        const int64_t* starts = &starts_[i % positions];
        blend(Taps(taps_).subspan(starts[0], starts[1] - starts[0]),
              frame.data<float>(input_) + at[0],
              frame.data<float>(output_) + at[1] + i % positions * output_.strides[axis_]);
      }
    });
  }

 private:
  using Loop = sdk::LoopNest<2>::Loop;

  static constexpr int64_t kColumnsAtOnce = 256;

  /// The first run lists the taps, so that a deadline can end that. The next run then continues.
  void list_taps() {
    starts_.reserve(resized_.positions() + 1);
    taps_.reserve(resized_.positions() * resized_.most_taps());
    while (std::ssize(starts_) <= resized_.positions()) {
      constexpr int64_t kOperationsOfATap = 64;
      poll_cancellation(kOperationsOfATap * resized_.most_taps());
      const std::vector<Tap> own = resized_.taps(std::ssize(starts_) - 1);
      taps_.insert(taps_.end(), own.begin(), own.end());
      starts_.push_back(std::ssize(taps_));
    }
  }

  /// A second loop is part of a slice only if it lies inside the axis, so writes stay in order.
  Loop take_rows() {
    const bool inside =
        !outer_.loops().empty() && outer_.loops().back().steps[1] < output_.strides[axis_];
    return inside ? outer_.take_innermost() : Loop();
  }

  void blend(Taps taps, const float* from, float* to) const {
    const int64_t stride = input_.strides[axis_];
    if (columns_.steps[0] == 1 && columns_.steps[1] == 1 && taps.size() <= kMaxFloatTaps) {
      for (const Tap& tap : taps) {
        kernels_.elementwise->axpy(
            static_cast<float>(tap.weight), &tap != taps.data(), {rows_.count, columns_.count},
            {from + tap.index * stride, rows_.steps[0]}, {to, rows_.steps[1]});
      }
      poll_cancellation(std::ssize(taps) * rows_.count * columns_.count);
      return;
    }
    for (int64_t row = 0; row < rows_.count; ++row) {
      for (int64_t column = 0; column < columns_.count; column += kColumnsAtOnce) {
        blend_in_doubles(taps, std::min(kColumnsAtOnce, columns_.count - column),
                         from + row * rows_.steps[0] + column * columns_.steps[0],
                         to + row * rows_.steps[1] + column * columns_.steps[1]);
      }
    }
  }

  /// This scalar form serves columns that are not contiguous, and long sums.
  void blend_in_doubles(Taps taps, int64_t columns, const float* from, float* to) const {
    std::array<double, kColumnsAtOnce> sums;
    std::fill_n(sums.begin(), columns, -0.0);  // Adding it changes nothing, not even a 0's sign.
    for (const Tap& tap : taps) {
      const float* terms = from + tap.index * input_.strides[axis_];
      for (int64_t i = 0; i < columns; ++i) {
        sums[i] += tap.weight * terms[i * columns_.steps[0]];
      }
    }
    for (int64_t i = 0; i < columns; ++i) {
      to[i * columns_.steps[1]] = static_cast<float>(sums[i]);
    }
    poll_cancellation(std::ssize(taps) * columns);
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  size_t axis_;
  ResizedAxis resized_;
  base::Table<Tap> taps_;
  base::Table<int64_t> starts_{0};  ///< Where each position's taps start, and then their end.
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

using ChangedAxes = std::map<int64_t, ResizedAxis, std::greater<>>;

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

Operation compile_resize(Compiler& compiler, Node node) {
  const base::Resize resize(node);
  return [=, x = compiler.keep(resize.x())](Planner& planner) {
    const ChangedAxes changed = changed_axes(planner, resize);
    const Order order = channels_last(x.rank());
    View current = changed.empty() ? planner.view(x) : planner.contiguous(x, order);
    if (base::Resampling(node).is_nearest() && x.rank() == kImageRank && changed.size() == 2 &&
        changed.contains(kHeight) && changed.contains(kWidth) &&
        changed.at(kHeight).positions() + changed.at(kWidth).positions() <= kMaxListedPixels) {
      const View output = planner.produce(node.output(), order);
      planner.add_row_step(
          "resize", {current, output},
          std::make_shared<NearestResize>(planner.kernels(), current, output, changed.at(kHeight),
                                          changed.at(kWidth)));
      return;
    }
    size_t left = changed.size();
    for (const auto& [axis, resized] : changed) {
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
