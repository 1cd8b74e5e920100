// Opens a session's devices, and compiles a graph for them with the policies that its options ask
// for. From the outside in, each only where it is needed:
//
//     AutoDevice, or SharedDevices with one of the rest for each device
//     Buckets       The user has named some.
//     FixedShapes   A device has declined nodes whose extents are open.
//     SplitCheck    A listed device is not the CPU.
//     Failover      A device is isolated, or is not the CPU and so may refuse shapes.
//     DeviceRunner
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

struct Compilation {
  RunnerPointer runner;
  std::shared_ptr<HostMemory> host_memory;  ///< The first listed device's. It may be null.
};

/// The listed devices, the fallbacks and the pinned ones. The list must not be "auto".
std::vector<Device> open_devices_for(RunnerOptions options);

/// `options.compile` has no devices yet. Call it from outside the session's threads.
Compilation compile_runner(std::unique_ptr<Graph> graph, RunnerOptions options,
                           const CancellationToken& cancellation);

}  // namespace hexrun::core
