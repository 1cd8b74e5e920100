// A partition, compiled once: its fused units, its weights on the device, and its pipelines.
#pragma once

#include "gpu/ops/fusion.hpp"
#include "gpu/plan/weights.hpp"

namespace hexrun::gpu {

class Device;

struct Program {
  Program(const Device& owner, const sdk::Graph& partition);

  const Device& device;
  sdk::Graph graph;
  std::vector<Unit> units;
  Weights weights;

  /// Every kernel that any shape may need, so that a new shape compiles nothing.
  std::map<std::string_view, const Pipeline*> pipelines;
};

}  // namespace hexrun::gpu
