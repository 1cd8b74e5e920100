// A partition, compiled as far as is possible without a driver and without shapes: its fused ops,
// the layout of its weights, and the shaders that it may need. It makes a Plan for any shapes.
#pragma once

#include <set>

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

class Partition {
 public:
  /// Every node must have passed `check_node`.
  Partition(const sdk::Graph& graph, const PlanOptions& options);

  const std::vector<FusedOp>& fused_ops() const { return fused_ops_; }
  const WeightLayout& weights() const { return weights_; }

  /// Returns every shader that a plan for any shapes may dispatch.
  std::set<std::string_view> shaders() const;

  Plan plan(sdk::Shapes shapes) const;

 private:
  void lay_out_weights(const FusedOp& fused);

  sdk::Graph graph_;
  PlanOptions options_;
  std::vector<FusedOp> fused_ops_;
  WeightLayout weights_;
};

}  // namespace hexrun::gpu
