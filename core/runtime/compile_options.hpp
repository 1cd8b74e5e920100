// All that compiling a graph depends on. A session keeps it, since deferred subgraphs and the
// bodies of branches and loops are compiled during runs.
#pragma once

#include "base/scratch_pool.hpp"
#include "loader/devices.hpp"
#include "passes/pipeline.hpp"

namespace hexrun::core {

struct CompileOptions {
  std::shared_ptr<const Registry> registry;
  PassOptions passes;
  std::vector<Device> devices;
  bool allow_fallback = true;
  size_t cached_shapes = 0;
  ScratchPool* scratch = nullptr;
};

}  // namespace hexrun::core
