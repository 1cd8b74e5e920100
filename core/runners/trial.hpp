// Measures a runner, for the cost model.
#pragma once

#include "cost/observation.hpp"
#include "runners/runner.hpp"

namespace hexrun::core {

/// What it shows without running. `inputs` may be empty.
Observation inspect_runner(const Runner& runner, const Tensors& inputs);

/// Runs it once to warm up, and then for some tenths of a second. Each time is the least that was
/// seen, since other work only ever adds to it. A device that is lost throws DeviceLost.
Observation time_runner(const Runner& runner, const Tensors& inputs,
                        const CancellationToken& cancellation);

/// In seconds, for a runner that is warm.
double time_whole_run(const Runner& runner, const Tensors& inputs,
                      const CancellationToken& cancellation);

/// As `time_runner` if there are inputs, no device is emulated and the runs succeed. Otherwise it
/// only inspects, and has a notice for a failure.
Observation time_if_possible(const Runner& runner, const Tensors& inputs);

/// The key of the disk cache for what is measured of this graph on these devices.
std::string measurement_key(const Graph& graph, const RunnerOptions& options,
                            std::span<const DeviceInfo> devices);

/// The base 2 logarithm of the inputs' bytes. What is measured holds for sizes less than 1 away.
double size_class_of(const Tensors& inputs);

}  // namespace hexrun::core
