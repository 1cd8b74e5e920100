// Turns compiled operations into steps, for one set of shapes. The planner gives each value a view,
// adds a copy where a step needs another layout, and places the buffers in the arena.
#pragma once

#include "cpu/plan/plan.hpp"
#include "hexrun/sdk/view_planner.hpp"

namespace hexrun::cpu {

using sdk::Node;
using sdk::Value;

class Planner;

/// A node and those fused into it, compiled. It holds the packed weights, and adds its steps to a
/// planner.
using Operation = std::function<void(Planner&)>;

struct FusedNodes {
  std::vector<const hxr_node*> nodes;  ///< The operation runs in the place of the last.
  Operation operation;
  std::vector<Value> results;
};

class Planner {
 public:
  Planner(const Machine& machine, const sdk::Graph& graph, sdk::Shapes shapes);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  const Machine& machine() const { return machine_; }
  const Kernels& kernels() const { return machine_.kernels; }
  const sdk::ViewPlanner& views() const { return views_; }
  TensorView tensor(Value value) const { return shapes_[value]; }
  Dims shape(Value value) const { return shapes_[value].shape(); }
  hxr_dtype dtype(const View& view) const { return plan_.buffers[view.buffer].dtype; }

  /// The elements of an int64 operand that decides shapes, such as a convolution's pads.
  Dims integers(Value value) const { return tensor(value).elements<const int64_t>(); }

  // Reading values.

  /// Returns where the value is, in whatever layout it was made.
  View view(Value value);

  /// Returns the value with `order`'s last axis contiguous. If need be, it is copied, once.
  View contiguous(Value value, const Order& order);

  /// Returns the value, dense and row-major. If need be, it is copied.
  View dense(Value value);

  /// Adds a step that makes a dense copy in that order, and returns the copy.
  View copy(const View& source, const Order& order);

  /// Returns the value's place among the call's inputs, if it is one. A step that reads it from
  /// there, and not through a view, can take another shape in each run.
  std::optional<size_t> input_index(Value value) const;

  // Writing values. `sdk::ViewPlanner` describes the three forms of `produce`.

  View produce(Value value, const Order& order) { return views_.produce(value, order); }
  View produce_dense(Value value) {
    // A value's rank may have been unknown at load.
    return views_.produce_if(value, row_major(shape(value).size()),
                             std::mem_fn(&View::is_row_major));
  }
  View produce_anywhere(Value value, const Order& order) {
    return views_.produce_anywhere(value, order);
  }

  /// For a value that no node reads, and that a step gives to the call by itself. Returns its place
  /// among the call's outputs, if it is one.
  std::optional<size_t> leave_to_step(Value value);

  /// Records that a value is a view of something that exists.
  void define(Value value, const View& view) { views_.define(value, view); }

  /// Returns a new dense tensor in the arena. It lives from the first step that uses it to the
  /// last.
  View temporary(hxr_dtype dtype, Dims shape, const Order& order);

  /// Makes `Frame::scratch` at least this large.
  void reserve_scratch(int64_t bytes);

  // Adding steps to the current operation.

  /// `touched` is every view that the work reads or writes.
  void add_step(const char* kernel, const std::vector<View>& touched, Work work);

  /// Adds a step that depth-first tiling may take. The work reads `images` by rows, writes the last
  /// of them, and needs each of `others` whole.
  void add_row_step(const char* kernel, std::vector<View> images, RowWorkPointer work,
                    const std::vector<View>& others = {});

  /// Adds nothing if the views are the same or empty.
  void add_copy_step(const View& source, const View& target);

  /// The same, for a copy that the profile shows apart from the operation's nodes.
  void add_detached_copy(const View& source, const View& target);

  size_t num_steps() const { return plan_.steps.size(); }

  /// Keeps the steps from `first` on out of depth-first tiling. That is for steps whose images are
  /// not the tensors that their neighbours see.
  void keep_steps_whole(size_t first) {
    for (Step& step : std::span(plan_.steps).subspan(first)) {
      step.row_work = nullptr;
    }
  }

  /// Makes the profile show the last step apart from the operation's nodes.
  void detach_last_step() { plan_.steps.back().nodes.clear(); }

  // Making a plan.

  /// Has the operation add the steps of its nodes, unless its results are empty.
  void add_operation(const FusedNodes& fused);

  /// Applies depth-first tiling, and places the buffers.
  Plan finish();

 private:
  View add_buffer(Buffer buffer, Dims shape, const Order& order);

  const Machine& machine_;
  sdk::Shapes shapes_;
  sdk::ViewPlanner views_;
  Plan plan_;
  std::span<const hxr_node* const> nodes_;  ///< The current operation's.

  /// The last copy that `contiguous` made of each value, by the value's id.
  std::unordered_map<size_t, View> copies_;
};

}  // namespace hexrun::cpu
