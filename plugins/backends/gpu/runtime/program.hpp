// A partition that is loaded on a device: its weights are uploaded, and its shaders are compiled.
#pragma once

#include "gpu/ops/partition.hpp"
#include "gpu/runtime/device.hpp"

namespace hexrun::gpu {

struct Program {
  Program(const Device& owner, const sdk::Graph& graph);

  const Device& device;
  const Partition partition;

  /// The buffers that `partition.weights()` lays out.
  const std::vector<std::unique_ptr<Buffer>> weight_blocks;

  /// Every shader that any shape may need is here, so that a new shape compiles nothing.
  std::map<std::string_view, const Pipeline*> pipelines;
};

}  // namespace hexrun::gpu
