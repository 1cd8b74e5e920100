// Reports as files for other tools to draw.
#pragma once

#include "text/display.hpp"

namespace hexrun::cli {

/// For Graphviz: a box for each partition of an explanation, and an arrow for each tensor.
std::string to_dot(const Json& explanation);

/// For Perfetto: a run's timeline, with a lane for each device.
std::string to_trace(const Json& timeline);

}  // namespace hexrun::cli
