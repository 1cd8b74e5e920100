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
  ResizePass(const Kernels& kernels, View input, View output, size_t axis, std::vector<Taps> taps)
      : kernels_(kernels),
        input_(std::move(input)),
        output_(std::move(output)),
        axis_(axis),
        taps_(std::move(taps)),
        outer_(loops_over<2>({input_.sliced(axis, 0, 1), output_.sliced(axis, 0, 1)},
                             output_.order())),
        columns_(outer_.take_innermost()),
        rows_(take_rows()) {}

  void operator()(const Frame& frame) const {
    const int64_t positions = std::ssize(taps_);
    const int64_t slices = outer_.count() * positions;
    const int64_t per_task = divide_up(kTaskElements, rows_.count * columns_.count);
    sdk::parallel_for(divide_up(slices, per_task), [&](int64_t task, size_t) {
      for (int64_t i = task * per_task; i < std::min((task + 1) * per_task, slices); ++i) {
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
    if (taps.size() == 1 && columns_.steps[0] == 1 && columns_.steps[1] == 1) {
      kernels_.unary({}, {rows_.count, columns_.count},
                     {from + taps[0].index * stride, rows_.steps[0]}, {to, rows_.steps[1]});
      return;
    }
    for (int64_t row = 0; row < rows_.count; ++row) {
      float* sums = to + row * rows_.steps[1];
      for (int64_t i = 0; i < columns_.count; ++i) {
        sums[i * columns_.steps[1]] =
            -0.0F;  // Adding to this changes nothing, not even a 0's sign.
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
