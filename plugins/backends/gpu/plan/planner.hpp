// Plans a program for one set of shapes. Operators ask it for views, and give it launches.
#pragma once

#include "gpu/plan/plan.hpp"
#include "gpu/plan/shader_args.hpp"
#include "gpu/plan/storage.hpp"
#include "gpu/runtime/program.hpp"
#include "hexrun/base/window.hpp"
#include "hexrun/sdk/arena.hpp"

namespace hexrun::gpu {

using base::divide_up;

class Planner {
 public:
  Planner(const Program& program, sdk::Shapes shapes);

  Plan plan() &&;

  const Limits& limits() const;
  TensorView tensor(Value value) const { return shapes_[value]; }
  Dims shape(Value value) const { return shapes_[value].shape(); }
  int storage(const View& view) const { return plan_.stores[view.buffer].storage; }

  /// Where a value is that has been made, or is an input or a constant.
  View view(Value value);
  void define(Value value, const View& view) { views_[value.id()] = view; }

  /// Room for a node's result, which may be a part of the concatenation that it goes into.
  /// `depth` counts the concatenations that have been followed to it.
  View place(Value value, const Order& order, int depth = 0);

  View temporary(Dims shape, const Order& order, int storage);
  View table(base::Table<int32_t> words);

  /// The unit's result and its chain.
  Work begin(const Unit& unit, const Order& order);

  /// The views have six axes, and the task its extents. `turns` bounds a thread's loops.
  void launch(std::string_view kernel, Work& work, int64_t items, int64_t groups, int64_t turns);

  /// The same, with a thread for each quad of the result.
  void launch_quads(std::string_view kernel, Work& work, int64_t turns = 0);

  /// The same, for views of any rank that all have the result's shape.
  void launch_elementwise(std::string_view kernel, const Work& work);

  void copy(const View& from, const View& to);

  /// The view itself if it is dense and row-major, and otherwise a copy that is.
  View densified(const View& view);

  /// Has the host check these indices after each run.
  void check_after_run(const View& indices, Node node, int64_t extent, bool from_start_only);

 private:
  void plan_unit(const Unit& unit);
  void plan_chain(const Unit& unit);
  void plan_output(size_t index, Value value);
  std::optional<View> part_of_concatenation(Value value, const Order& order, int depth);
  void dispatch(std::string_view kernel, Work& work, int64_t groups, int64_t turns);
  Transfer transfer(const View& dense, size_t step);
  Operand operand(const View& view, int64_t extra_step) const;

  const Program& program_;
  sdk::Shapes shapes_;
  Plan plan_;
  sdk::ArenaPlanner arena_;  ///< Its handles are the stores' numbers.
  std::vector<std::optional<View>> views_;
  std::map<size_t, size_t> input_indices_;  ///< By their values' ids.
  base::Table<int32_t> tasks_;
  int64_t unchecked_turns_ = 0;  ///< Of all the workgroups since the last launch that may wait.
  const Unit* unit_ = nullptr;
};

/// Of a view with six axes.
Index extents_of(const View& view);
int64_t count_quads(const View& view);

}  // namespace hexrun::gpu
