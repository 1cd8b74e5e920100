// Decides which nodes the engine takes. A node must be within the engine's limits, and it must be
// worth taking: a light node is taken only next to a layer, since it would otherwise cost a copy
// to the device and a rounding to int8 for nothing.
#pragma once

#include "hexrun/sdk/graph.hpp"

namespace hexrun::fpga {

/// Throws HXR_ERROR_UNSUPPORTED, with the reason, to decline the node.
void check_support(sdk::Node node);

}  // namespace hexrun::fpga
