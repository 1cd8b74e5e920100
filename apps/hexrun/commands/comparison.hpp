// --expect: compares outputs with tensors that the user gives.
#pragma once

#include "options.hpp"
#include "text/display.hpp"

namespace hexrun::cli {

/// A row for each --expect. A float matches if it is within `atol + rtol * |expected|`, with NaN
/// and the infinities in the same places. Other types must be equal.
Json compare_outputs(const std::vector<Port>& outputs, const Runtime& runtime,
                     const Options& options);

}  // namespace hexrun::cli
