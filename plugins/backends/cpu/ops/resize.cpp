// Resampling in any mode, with a pass for each axis that changes.
#include "cpu/compute/blocks.hpp"
#include "cpu/plan/compiler.hpp"
#include "hexrun/base/resampling.hpp"

namespace hexrun::cpu {
namespace {

using Taps = std::vector<base::Resampling::Tap>;

/// Resamples one axis. Each output position is a blend of whole slices of the input.
class ResizePass {
 public:
  ResizePass(const Kernels& kernels, const View& input, const View& output, size_t axis,
             std::vector<Taps> taps)
      : kernels_(kernels),
        input_(input),
        output_(output),
        axis_(axis),
        taps_(std::move(taps)),
        outer_(loops_over<2>({input_.sliced(axis, 0, 1), output_.sliced(axis, 0, 1)},
                             output_.order())),
        columns_(outer_.take_innermost()),
        rows_(take_rows()) {}

  void operator()(const Frame& frame) const {
    const int64_t positions = std::ssize(taps_);
    const int64_t per_task = divide_up(kTaskElements, rows_.count * columns_.count);
    parallel_for_ranges(outer_.count() * positions, per_task, [&](Range slices, size_t) {
      for (int64_t i = slices.begin; i < slices.end; ++i) {
        const auto at = outer_.offsets(i / positions);
        blend(taps_[i % positions], frame[input_] + at[0],
              frame[output_] + at[1] + i % positions * output_.strides[axis_]);
      }
    });
  }

 private:
  using Loop = sdk::LoopNest<2>::Loop;

  /// A second loop is part of a slice only if it lies inside the axis, so writes stay in order.
  Loop take_rows() {
    const bool inside =
        !outer_.loops().empty() && outer_.loops().back().steps[1] < output_.strides[axis_];
    return inside ? outer_.take_innermost() : Loop();
  }

  void blend(const Taps& taps, const float* from, float* to) const {
    const int64_t stride = input_.strides[axis_];
    if (columns_.steps[0] == 1 && columns_.steps[1] == 1) {
      for (const auto& tap : taps) {
        kernels_.blend(static_cast<float>(tap.weight), &tap != taps.data(),
                       {rows_.count, columns_.count}, {from + tap.index * stride, rows_.steps[0]},
                       {to, rows_.steps[1]});
      }
      return;
    }
    for (int64_t row = 0; row < rows_.count; ++row) {
      float* sums = to + row * rows_.steps[1];
      for (int64_t i = 0; i < columns_.count; ++i) {
        sums[i * columns_.steps[1]] = -0.0F;  // Adding it changes nothing, not even a 0's sign.
      }
      for (const auto& tap : taps) {
        const float* terms = from + row * rows_.steps[0] + tap.index * stride;
        const auto weight = static_cast<float>(tap.weight);
        for (int64_t i = 0; i < columns_.count; ++i) {
          sums[i * columns_.steps[1]] += weight * terms[i * columns_.steps[0]];
        }
      }
    }
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  size_t axis_;
  std::vector<Taps> taps_;
  sdk::LoopNest<2> outer_;
  Loop columns_;
  Loop rows_;
};

/// Copies the nearest pixel of an image, along both axes at once.
class NearestPass : public RowPass {
 public:
  NearestPass(const Kernels& kernels, const View& input, const View& output,
              const std::vector<Taps>& down, const std::vector<Taps>& across)
      : kernels_(kernels),
        input_(input),
        output_(output),
        rows_(sources(down)),
        columns_(sources(across)) {}

  void run(const Frame& frame) const override {
    const int64_t height = std::ssize(rows_);
    const int64_t per_task = kTaskElements / (output_.shape[kWidth] * output_.shape[kChannel]);
    parallel_for_ranges(output_.shape[kBatch] * height, per_task, [&](Range rows, size_t worker) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        run_rows(frame, row / height, {row % height, row % height + 1}, worker);
      }
    });
  }

  void run_rows(const Frame& frame, int64_t image, Range rows, size_t /*worker*/) const override {
    for (int64_t y = rows.begin; y < rows.end; ++y) {
      for (auto next = columns_.begin(); next != columns_.end();) {
        const auto first = std::exchange(
            next, std::find_if(next, columns_.end(), [&](int64_t x) { return x != *next; }));
        kernels_.unary({}, {next - first, output_.shape[kChannel]},
                       {frame[input_] + offset_of(input_, {image, rows_[y], *first}), 0},
                       {frame[output_] + offset_of(output_, {image, y, first - columns_.begin()}),
                        output_.strides[kWidth]});
      }
    }
  }

  Range rows_read(Range rows) const override {
    const auto source = [&](int64_t y) {
      return rows_[std::clamp<int64_t>(y, 0, std::ssize(rows_) - 1)];
    };
    return {source(rows.begin), source(rows.end - 1) + 1};
  }

 private:
  static Shape sources(const std::vector<Taps>& taps) {
    Shape indices(taps.size());
    std::ranges::transform(taps, indices.begin(), [](const Taps& one) { return one[0].index; });
    return indices;
  }

  const Kernels& kernels_;
  View input_;
  View output_;
  Shape rows_;
  Shape columns_;
};

/// The taps of each output position, by axis, for the axes that the node changes.
std::map<int64_t, std::vector<Taps>, std::greater<>> changed_axes(Planner& planner, Node node) {
  const base::Resampling resampling(node);
  const Dims axes = node.ints("axes");
  const auto resized =
      base::resize_axes(node, planner.shape(node.input(0)), planner.tensor(node.input(1)));
  std::map<int64_t, std::vector<Taps>, std::greater<>> changed;
  for (size_t i = 0; i < axes.size(); ++i) {
    const base::ResizeAxis& axis = resized[i];
    std::vector<Taps> taps;
    bool same = axis.input == axis.output;
    for (int64_t position = 0; position < axis.output; ++position) {
      taps.push_back(resampling.taps(axis, position));
      same = same && taps.back().size() == 1 && taps.back()[0].index == position;
    }
    if (!same) {
      changed[axes[i]] = std::move(taps);
    }
  }
  return changed;
}

Operation compile_resize(Compiler& compiler, Node node) {
  return [=, x = compiler.operand(node.input(0))](Planner& planner) {
    auto changed = changed_axes(planner, node);
    const Order order = channels_last(x.rank());
    View current = changed.empty() ? planner.view(x) : planner.contiguous(x, order);
    if (base::Resampling(node).is_nearest() && x.rank() == kImageRank && changed.size() == 2 &&
        changed.contains(kHeight) && changed.contains(kWidth)) {
      const View output = planner.produce(node.output(), order);
      planner.row_step("resize", {current, output},
                       std::make_shared<NearestPass>(planner.kernels(), current, output,
                                                     changed[kHeight], changed[kWidth]));
      return;
    }
    size_t left = changed.size();
    for (auto& [axis, taps] : changed) {
      Axes shape = current.shape;
      shape[axis] = std::ssize(taps);
      const View next =
          --left == 0 ? planner.produce(node.output(), order) : planner.temporary(shape, order);
      planner.step("resize", {current, next},
                   ResizePass(planner.kernels(), current, next, axis, std::move(taps)));
      current = next;
    }
    planner.define(node.output(), current);
  };
}

void check_resize(Node node) { supported_if(!node.input(2), "it does not crop to a region"); }

}  // namespace

OperationKinds resize_operations() { return {{"resize", compile_resize, check_resize}}; }

}  // namespace hexrun::cpu
