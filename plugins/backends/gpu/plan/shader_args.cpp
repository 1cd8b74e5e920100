#include "gpu/plan/shader_args.hpp"

namespace hexrun::gpu {

View arranged(const View& view, const Axes& axes) {
  View result{view.buffer, view.offset};
  for (const int64_t axis : axes) {
    result.shape.push_back(axis == kNew ? 1 : view.shape[axis]);
    result.strides.push_back(axis == kNew ? 0 : view.strides[axis]);
  }
  return result;
}

View with_split_axis(View view, size_t axis, int64_t parts) {
  view.shape[axis] /= parts;
  view.strides.insert(axis, view.strides[axis] * view.shape[axis]);
  view.shape.insert(axis, parts);
  return view;
}

void Work::prepend(Instruction instruction, const std::optional<View>& operand) {
  if (operand) {
    instruction.source = SLOT_CHAIN;
    while (input(instruction.source)) {
      ++instruction.source;
    }
    input(instruction.source) = operand;
  }
  ++task.chain_length;
  std::shift_right(task.chain, task.chain + task.chain_length, 1);
  task.chain[0] = instruction;
}

void Work::change_results(const std::function<View(const View&)>& change) {
  result() = change(result());
  for (int slot = SLOT_CHAIN; slot < SLOTS; ++slot) {
    if (input(slot)) {
      input(slot) = change(*input(slot));
    }
  }
}

void fold(const Work& work, std::initializer_list<Pin> pins, const std::vector<Axis>& free,
          const std::function<void(Work&)>& launch) {
  constexpr size_t kViews = 1 + SLOTS;
  Axes pinned(kAxes, kNew);
  Axes shape = work.result().shape;
  for (const Pin& pin : pins) {
    pinned[pin.to] = static_cast<int64_t>(pin.from);
    shape[pin.from] = 1;
  }
  const Order order = work.result().order();
  std::array<Axes, kViews> strides;
  Work folded = work;
  for (size_t i = 0; i < kViews; ++i) {
    strides[i] = work.views[i] ? sdk::permuted(work.views[i]->strides, order) : Axes(order.size());
    if (work.views[i]) {
      folded.views[i] = arranged(*work.views[i], pinned);
    }
  }
  sdk::LoopNest<kViews> loops(sdk::permuted(shape, order), strides);
  for (const Axis axis : free) {
    const auto loop = loops.take_innermost();
    for (size_t i = 0; i < kViews; ++i) {
      if (folded.views[i]) {
        folded.views[i]->shape[axis] = loop.count;
        folded.views[i]->strides[axis] = loop.steps[i];
      }
    }
  }
  loops.for_each([&](const auto& offsets) {
    Work one = folded;
    for (size_t i = 0; i < kViews; ++i) {
      if (one.views[i]) {
        one.views[i]->offset += offsets[i];
      }
    }
    launch(one);
  });
}

}  // namespace hexrun::gpu
