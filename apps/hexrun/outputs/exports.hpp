// Exports reports in the formats of other tools: Graphviz's DOT, and Chrome's trace events.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::cli {

/// Draws a box for each partition of an explanation, and an arrow for each tensor.
std::string to_dot(const Json& explanation);

/// Gives a run's report as a timeline that Perfetto opens. It has a lane for each device, for each
/// queue, and for each way that tensors are copied.
std::string to_trace(const Json& report);

}  // namespace hexrun::cli
