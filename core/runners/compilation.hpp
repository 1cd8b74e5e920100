// Opens a session's devices, and compiles a graph for them with the policies that its options ask
// for. From the outside in, each only where it is needed:
//
//     AutoDevice, or SharedDevices with one of the rest for each device
//     FixedShapes   A device has declined nodes whose extents are open.
//     SplitCheck    A listed device is not the CPU.
//     Failover      A device is isolated, or may refuse shapes.
//     DeviceRunner
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// `options.compile` has no devices yet. Call it from outside the session's threads.
RunnerPointer compile_runner(std::unique_ptr<Graph> graph, RunnerOptions options,
                             const CancellationToken& cancellation);

}  // namespace hexrun::core
