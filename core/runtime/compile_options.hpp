// All that compiling a graph depends on. A session keeps it, since deferred subgraphs and the
// bodies of branches and loops are compiled during runs.
#pragma once

#include "partition/placement.hpp"
#include "passes/pipeline.hpp"
#include "runtime/host.hpp"

namespace hexrun::core {

struct CompileOptions {
  PlacementRules rules() const { return {*registry, devices, allow_fallback, is_quiet}; }

  std::shared_ptr<const Registry> registry;
  PassOptions passes;
  std::vector<Device> devices;
  bool allow_fallback = true;
  bool is_quiet = false;       ///< As for `PlacementRules`.
  bool holds_notices = false;  ///< As for `DeviceChoices`, and only for the model's static prefix.
  size_t cached_shapes = 0;
  std::shared_ptr<Host> host;
};

}  // namespace hexrun::core
