// What a stage needs in order to run on one set of shapes.
#pragma once

#include "base/cache_key.hpp"
#include "partition/schedule.hpp"

namespace hexrun::core {

struct StagePlan {
  /// What a run needs in order to infer a node's caches.
  struct GrowingNode {
    const Node* node;
    Tensors planned;  ///< The types of its inputs when the plan was made.
    Tensor result;    ///< That of its first output.

    /// The inputs that may differ from those: each one's place, and its value's id.
    std::vector<std::pair<size_t, size_t>> growing_inputs;

    /// The outputs that leave the partition: each one's place in the node and in the partition.
    std::vector<std::pair<size_t, size_t>> caches;

    /// Whether it is the node before it but for those inputs, as a model's layers are.
    bool is_like_previous = false;
  };

  struct Instance {
    std::shared_ptr<hxr_instance> handle;
    size_t scratch_bytes = 0;
    Tensors output_types;
    std::vector<GrowingNode> growing;  ///< As `Partition::growing_nodes`.
  };

  Tensors shape_results;            ///< As `Stage::shape_results`.
  std::vector<Instance> instances;  ///< As `Stage::partitions`.

  /// If a device has refused the shapes, the plan has only this, and is cached like any other.
  std::optional<DeviceLost> refusal;
  CacheKey refused_key;  ///< It is exact, since a growing input may be the reason.
};

// `tensors` and `types` are both indexed by a value's id. The first holds a run's tensors, and the
// second their inferred types, with the elements only of those that decide shapes.

/// What is known before any run.
Tensors static_types(const Graph& graph);

/// The key leaves out the inputs that grow, unless it is to be exact. A plan's is not.
CacheKey key_of(const Stage& stage, const Tensors& tensors, bool is_exact = false);

/// Fills in the types of the stage's outputs, by inference and by doing its shape arithmetic.
void infer_stage(const Stage& stage, const Tensors& tensors, Tensors& types);

StagePlan instantiate_stage(const Schedule& schedule, const Stage& stage, const Tensors& types);

/// Finds the types of each partition's outputs in this run, in which its caches may have other
/// lengths than when it was planned. Returns false if the growing inputs change more than that, as
/// a mask does that enlarges the batch. Throws if they do not suit their nodes.
bool find_output_types(const StagePlan& plan, const Tensors& tensors, std::vector<Tensors>& all);

/// For `explain`. Asks just the devices that may refuse shapes, and throws DeviceLost if one does.
void check_not_refused(const Schedule& schedule, const Stage& stage, const Tensors& types);

}  // namespace hexrun::core
