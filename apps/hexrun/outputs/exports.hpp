// Exports reports in the formats of other tools: Graphviz's DOT, and Chrome's trace events.
#pragma once

#include "lib/text/json.hpp"

namespace hexrun::cli {

/// Draws a box for each partition of an explanation, and an arrow for each tensor.
std::string to_dot(const Json& explanation);

/// Gives a run's timeline with a lane for each device, which Perfetto opens.
std::string to_trace(const Json& timeline);

}  // namespace hexrun::cli
