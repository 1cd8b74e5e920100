// Builds the Plan of a partition for one set of shapes. Each operator asks the planner where its
// tensors lie, and hands it the shaders to dispatch. The planner itself knows no operator.
//
// planner.cpp places the tensors, and dispatches.cpp turns work into dispatches.
#pragma once

#include "gpu/plan/plan.hpp"
#include "gpu/plan/shader_args.hpp"
#include "gpu/plan/storage.hpp"
#include "gpu/plan/weights.hpp"
#include "hexrun/base/window.hpp"
#include "hexrun/sdk/arena.hpp"
#include "hexrun/sdk/view_planner.hpp"

namespace hexrun::gpu {

using base::divide_up;
using sdk::Node;
using sdk::Value;

struct PlanOptions {
  Limits limits;
  bool fuse = true;   ///< Fuse post-ops, and write the parts of a concatenation in place.
  bool fp16 = false;  ///< Store the weights of GEMMs and the inner tensors as fp16.
};

/// The size of one shader's work.
struct Workload {
  int64_t items;  ///< This becomes `Params::num_items`.
  int64_t workgroups;
  int64_t iterations;  ///< An upper bound on the loop iterations of one thread.
};

class Planner {
 public:
  /// The arguments must outlive the planner.
  Planner(const sdk::Graph& graph, const WeightLayout& weights, const PlanOptions& options,
          sdk::Shapes shapes);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// The dispatches from now on belong to the fused op with this index.
  void begin_fused_op(size_t index) { fused_op_ = index; }

  /// Adds the downloads of the graph's outputs, and places every tensor in the arena.
  Plan finish() &&;

  const Limits& limits() const { return options_.limits; }
  Dims shape(Value value) const { return shapes_[value].shape(); }

  /// The tensor has its elements if the value decides a shape, as a convolution's pads do.
  TensorView tensor(Value value) const { return shapes_[value]; }

  // Tensors.

  /// Returns where a value lies: an input, a constant, or the result of an earlier fused op.
  View view(Value value);

  /// Operators place their results through this.
  sdk::ViewPlanner& views() { return views_; }

  int storage(const View& view) const { return plan_.allocations[view.buffer].storage; }

  /// Returns a dense tensor in the arena, which lives from its first dispatch to its last.
  View temporary(Dims shape, const Order& order, int storage);

  /// Returns a tensor of one axis that holds these words on each run.
  View upload_table(base::Table<int32_t> words);

  /// Has the host download what check_indices.comp found, and check it, after each run.
  void check_after_run(const View& findings, Node node, int64_t extent, bool from_start_only);

  // Dispatches.

  /// Runs a shader, in several dispatches if its work is long. The views must have six axes, and
  /// `args.params.extents` must be set. Throws HXR_ERROR_DEVICE if the device cannot do that much.
  void dispatch(std::string_view shader, ShaderArgs& args, const Workload& workload);

  /// Runs a shader with one thread for each vec4 of the result. The views must have six axes.
  void dispatch_per_vec4(std::string_view shader, ShaderArgs& args, int64_t iterations = 0);

  /// Does the same for views of any rank, which must all have the result's shape.
  void dispatch_elementwise(std::string_view shader, const ShaderArgs& args);

  void copy(const View& from, const View& to);

  /// Returns the view itself if it is dense and row-major, and otherwise a copy that is.
  View contiguous(const View& view);

 private:
  View allocate_result(Value value, const Order& order);
  void download_output(size_t index, Value value);
  Transfer transfer(const View& dense, size_t step);
  void mark_used(const View& view, size_t step);

  void check_fits(std::string_view shader, const ShaderArgs& args, const Workload& workload) const;
  void add_dispatch(std::string_view shader, ShaderArgs& args, int64_t workgroups,
                    int64_t iterations);

  const sdk::Graph& graph_;
  const WeightLayout& weights_;
  const PlanOptions& options_;
  sdk::Shapes shapes_;

  Plan plan_;
  sdk::ViewPlanner views_;
  sdk::ArenaPlanner arena_;                 ///< Its handles are the indices of the allocations.
  std::map<size_t, size_t> input_indices_;  ///< The keys are the values' ids.

  std::optional<size_t> fused_op_;
  base::Table<int32_t> params_;  ///< The Params of each dispatch, kParamsStride bytes apart.

  /// The iterations of all the workgroups since the last cancellation point.
  int64_t unchecked_iterations_ = 0;
};

}  // namespace hexrun::gpu
