// Turns a program into steps for one set of shapes: it gives each value a view, changes layouts
// where a step needs another, and places the buffers in the arena.
#pragma once

#include <functional>

#include "cpu/plan/plan.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::cpu {

using sdk::Node;
using sdk::Value;

class Planner {
 public:
  Planner(const Machine& machine, const sdk::Graph& graph, sdk::Shapes shapes);

  const Kernels& kernels() const { return machine_.kernels; }
  int64_t cache_bytes() const { return machine_.cache_bytes; }
  int64_t least_tasks() const { return machine_.least_tasks; }
  bool fuses() const { return machine_.fuses; }
  TensorView tensor(Value value) const { return shapes_[value]; }
  Dims shape(Value value) const { return shapes_[value].shape(); }

  /// Where the value is, in whatever layout it was made.
  View view(Value value);

  /// Where the value is with `order`'s last axis contiguous. If need be, it is copied, once.
  View contiguous(Value value, const Order& order);

  /// Where the value is, dense and row-major. If need be, it is copied.
  View dense(Value value);

  /// A dense copy.
  View copy(const View& source, const Order& order);

  View temporary(Dims shape, const Order& order, hxr_dtype dtype = HXR_F32);

  /// Makes room for each worker to keep some floats during a step.
  void need_scratch(int64_t floats);

  /// Where a step should write the value, following `order`. If that suits, it is the value's final
  /// place: the caller's output, or its part of a concatenation.
  View produce(Value value, const Order& order);

  /// The same, for a step that writes any layout equally well. `order` is only a preference.
  View produce_anywhere(Value value, const Order& order);

  /// The same, for a step that writes only dense, row-major tensors.
  View produce_dense(Value value);

  /// Says that a value is a view of something that exists.
  void define(Value value, const View& view) { views_[value.id()] = view; }

  /// Adds the current operation's step. `touched` is all that it reads or writes.
  void step(const char* kernel, const std::vector<View>& touched, Work work);

  /// Adds a step of the current operation that copies, unless there is nothing to do.
  void copy_step(const View& source, const View& target);

  /// The same, for a pass that reads `images` and writes the last of them. Any of `others` is
  /// whole.
  void row_step(const char* kernel, std::vector<View> images, RowPassPointer pass,
                const std::vector<View>& others = {});

  /// Makes the profile show the last step apart from the operation's nodes.
  void detach_step() { plan_.steps.back().nodes.clear(); }

  /// Calls `plan`, which adds the steps of these nodes, unless their outputs are empty.
  void add_operation(std::span<const hxr_node* const> nodes,
                     const std::function<void(Planner&)>& plan);

  /// Fuses steps, and places the buffers.
  Plan finish();

 private:
  View temporary_for(Value value, const Order& order);
  View add_buffer(Buffer buffer, Dims shape, const Order& order);
  std::optional<View> final_place(Value value, const Order& order);
  void copy_into(const View& source, const View& target);

  const Machine& machine_;
  sdk::Shapes shapes_;
  Plan plan_;
  std::span<const hxr_node* const> nodes_;

  /// Where each part of a concatenation starts, by its id.
  std::map<const hxr_node*, std::map<size_t, int64_t>> part_starts_;

  // By value id.
  std::vector<std::optional<View>> views_;
  std::vector<std::optional<View>> copies_;
  std::vector<std::optional<View>> places_;
};

}  // namespace hexrun::cpu
