// Failover. If an isolated device is lost in the middle of a request, or a device refuses the
// shapes of a partition, the request runs again on a standby: the same graph, compiled when it is
// first needed, without the lost device or with that partition on the next devices.
#pragma once

#include "runners/runner.hpp"

namespace hexrun::core {

/// Compiles the graph for `options.devices`, with failover if one of them can restart or refuse
/// shapes. A standby follows the list alone. Call it within the session's threads.
RunnerPointer compile_with_failover(std::unique_ptr<Graph> graph, CompileOptions options,
                                    const DeviceChoices& choices = {});

}  // namespace hexrun::core
