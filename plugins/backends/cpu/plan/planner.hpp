// Turns a program into steps for one set of shapes: it gives each value a view, changes layouts
// where a step needs another, and places the buffers in the arena.
#pragma once

#include <functional>

#include "cpu/kernels.hpp"
#include "cpu/plan/view.hpp"
#include "hexrun/sdk/arena.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::cpu {

using sdk::Node;
using sdk::Value;

using Work = std::function<void(const Frame&)>;

struct Step {
  const char* kernel;
  std::span<const hxr_node* const> nodes;
  Work work;
};

struct Buffer {
  enum Kind : uint8_t { kScratch, kInput, kOutput, kConstant };

  Kind kind;
  size_t index;  ///< The arena's handle, a place in the call's list, or a constant's id.
  hxr_dtype dtype;
};

/// All that a run needs.
struct Plan {
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  sdk::ArenaPlanner arena;
};

class Planner {
 public:
  Planner(const Kernels& kernels, const sdk::Graph& graph, sdk::Shapes shapes);

  const Kernels& kernels() const { return kernels_; }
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

  /// Room for each worker to keep some floats during one step.
  View scratch(int64_t floats);

  /// Where a step should write the value, following `order`. If that suits, it is the value's final
  /// place: the caller's output, or its part of a concatenation.
  View produce(Value value, const Order& order);

  /// The same, for a step that writes any layout equally well. `order` is only a preference.
  View produce_anywhere(Value value, const Order& order);

  /// The same, for a step that writes only dense, row-major tensors.
  View produce_dense(Value value);

  /// Says that a value is a view of something that exists.
  void define(Value value, View view) { views_[value.id()] = std::move(view); }

  /// Adds the current operation's step. `touched` is all that it reads or writes.
  void step(const char* kernel, const std::vector<View>& touched, Work work);

  /// Adds a step of the current operation that copies, unless there is nothing to do.
  void copy_step(const View& source, const View& target);

  /// Adds a step that the profile shows apart from the operation's nodes.
  void side_step(const char* kernel, const std::vector<View>& touched, Work work);

  /// Calls `plan`, which adds the steps of these nodes, unless their outputs are empty.
  void add_operation(std::span<const hxr_node* const> nodes,
                     const std::function<void(Planner&)>& plan);

  Plan finish() { return std::move(plan_); }

 private:
  View temporary_for(Value value, const Order& order);
  View add_buffer(Buffer buffer, Dims shape, const Order& order);
  std::optional<View> final_place(Value value, const Order& order);
  void copy_into(const View& source, const View& target);

  const Kernels& kernels_;
  sdk::Shapes shapes_;
  Plan plan_;
  std::span<const hxr_node* const> nodes_;

  // By value id.
  std::vector<std::optional<View>> views_;
  std::vector<std::optional<View>> copies_;
  std::vector<std::optional<View>> places_;
};

}  // namespace hexrun::cpu
