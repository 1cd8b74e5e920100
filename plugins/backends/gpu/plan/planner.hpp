// Builds the Plan of a partition for one set of shapes. Each operator asks the planner where its
// tensors lie, and hands it the shaders to dispatch. The planner itself knows no operator.
//
// planner.cpp places the tensors, dispatches.cpp turns work into dispatches, and choices.cpp picks
// among the ways to do the same work.
//
// A fused op is *open* if some extent of its tensors is known only at run time. A new shape must
// compile nothing, so an open op's variants depend only on what is the same at every shape. Where
// it has a choice, the variants of the other candidates become the plan's spares.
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
  Axes extents;   ///< These become `Launch::extents`.
  int64_t items;  ///< This becomes `Launch::num_items`.
  int64_t workgroups;
  int64_t iterations = 0;  ///< An upper bound on the loop iterations of one thread.

  /// One thread's work, in multiply-adds. If it is 0, each iteration counts as a memory access.
  int64_t cost = 0;
};

/// An access to a vec4 of global memory takes about as long as this many multiply-adds.
inline constexpr int64_t kAccessCost = 64;

/// One way to do some work.
struct Candidate {
  std::string name;
  std::string label;  ///< That of its main variant, which the driver may have refused.

  /// An estimate, in any unit. It is infinite if the candidate suits only other shapes.
  double cost;

  /// Makes the dispatches. It must define no value's view, since it may be only a rehearsal.
  std::function<void()> dispatch;
};

bool has_open_extents(Value value);

class Planner {
 public:
  /// The arguments must outlive the planner.
  Planner(const sdk::Graph& graph, const WeightLayout& weights, const PlanOptions& options,
          sdk::Shapes shapes, const PlanHints& hints);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  /// The dispatches from now on belong to the fused op with this index.
  void begin_fused_op(size_t index, bool is_open) {
    fused_op_ = index;
    is_open_ = is_open;
  }

  /// Adds the downloads of the graph's outputs, and places every tensor in the arena.
  Plan finish() &&;

  const Limits& limits() const { return options_.limits; }
  bool is_fp16() const { return options_.fp16; }
  bool is_open() const { return is_open_; }
  bool is_rehearsing() const { return is_rehearsing_; }

  /// Whether the driver has refused the variant with this label.
  bool is_refused(const std::string& label) const { return hints_.refused.contains(label); }

  Dims shape(Value value) const { return shapes_[value].shape(); }

  /// The tensor has its elements if the value decides a shape, as a convolution's pads do.
  TensorView tensor(Value value) const { return shapes_[value]; }

  // Tensors.

  /// Returns where a value lies: an input, a constant, or the result of an earlier fused op.
  View view(Value value);

  /// Returns where a tensor of `WeightLayout::add_derived` lies.
  View derived_weight(size_t index) { return view_of(weights_.weights()[index]); }

  /// Makes a result that has no place yet fp32, even under fp16.
  void keep_in_fp32(Value value) { fp32_results_.insert(value.id()); }

  /// Operators place their results through this.
  sdk::ViewPlanner& views() { return views_; }

  int storage(const View& view) const { return plan_.allocations[view.buffer].storage; }

  /// An open op takes whole vec4s only of a rigid allocation. Its temporaries start as not rigid.
  bool is_rigid(const View& view) const { return plan_.allocations[view.buffer].is_rigid; }
  void set_rigid(const View& view, bool rigid) { plan_.allocations[view.buffer].is_rigid = rigid; }

  /// Returns how many elements one access moves of a view of six axes, which is 4 or 1.
  int width(const View& view) const;

  /// Returns a dense tensor in the arena, which lives from its first dispatch to its last.
  View temporary(Dims shape, const Order& order, int storage);

  /// Returns a tensor of one axis that holds these words on each run.
  View upload_table(base::Table<int32_t> words);

  /// Has the host download a dense int64 tensor after each run, and pass it to `verify`.
  void check_after_run(const View& findings, Node node, std::function<void(Dims)> verify);

  // Caches.

  /// These return a value's place among the partition's inputs or outputs. The value may be null.
  std::optional<size_t> input_index(Value value) const;
  std::optional<size_t> output_index(Value value) const;

  /// Returns the handle of a late buffer, for a view's `buffer`.
  size_t late_allocation(size_t late_buffer, int storage);

  std::span<const Plan::Step> steps() const { return plan_.steps; }

  /// The runtime gives the call the step's presents, so the plan does not download them.
  void add_step(Plan::Step step) { plan_.steps.push_back(std::move(step)); }

  // Dispatches.

  /// Runs a kernel, in several dispatches if its work is long. The views must have six axes. Throws
  /// HXR_ERROR_UNSUPPORTED if the device cannot do that much.
  void dispatch(Kernel kernel, const ShaderArgs& args, const Workload& workload);

  /// Runs a kernel with one thread for each vec4 of the result. The views must have six axes.
  void dispatch_per_vec4(const Kernel& kernel, const ShaderArgs& args, int64_t iterations = 0);

  /// Does the same for views of any rank, which must all have the result's shape.
  void dispatch_elementwise(const Kernel& kernel, const ShaderArgs& args);

  /// Dispatches the candidate that tuning found best for `key`, or else the cheapest.
  void choose(std::string key, std::vector<Candidate> candidates);

  /// Calls one of two functions, by a rule of the shapes. An open op rehearses the other.
  void dispatch_either(bool is_first, const std::function<void()>& first,
                       const std::function<void()>& second);

  /// Calls the function, whose dispatches only add their variants to an open op's spares.
  void rehearse(const std::function<void()>& dispatch);

  void copy(const View& from, const View& to);

  /// Returns the view itself if it is dense and row-major, and otherwise a copy that is.
  View contiguous(const View& view);

 private:
  View allocate_result(Value value, const Order& order);
  void download_output(size_t index, Value value);
  Transfer transfer(const View& dense, size_t step);
  void mark_used(const View& view, size_t step);

  View view_of(const Weight& weight);

  void specialize(Variant& variant, const ShaderArgs& args) const;
  void check_fits(const Variant& variant, const ShaderArgs& args, const Workload& workload) const;
  void add_dispatch(const Kernel& kernel, const ShaderArgs& args, const Launch& launch,
                    int64_t workgroups);

  const sdk::Graph& graph_;
  const WeightLayout& weights_;
  const PlanOptions& options_;
  sdk::Shapes shapes_;
  const PlanHints& hints_;

  Plan plan_;
  sdk::ViewPlanner views_;
  sdk::ArenaPlanner arena_;                 ///< Its handles are the indices of the allocations.
  std::map<size_t, size_t> input_indices_;  ///< The keys are the values' ids.
  base::Table<int32_t> params_;             ///< Those of each dispatch, kParamsStride bytes apart.
  std::set<size_t> fp32_results_;
  std::map<Variant, size_t> variant_indices_;
  std::set<Variant> spares_;

  std::optional<size_t> fused_op_;
  bool is_open_ = false;
  bool is_rehearsing_ = false;  ///< A dispatch then only adds its variant to the spares.
  double unsubmitted_cost_ = 0;
};

}  // namespace hexrun::gpu
