// Reads `If`, `Loop`, `Scan` and `SequenceMap` as the core's `branch` and `loop`, and `Optional` as
// its input or the absent value.
#pragma once

#include <functional>

#include "hexrun/sdk/builder.hpp"
#include "messages.hpp"

namespace hexrun::onnx {

/// Adds a graph's nodes to a body, given the values of its first inputs, and returns its outputs.
using BodyImporter =
    std::function<sdk::Values(const GraphProto&, sdk::Builder body, const sdk::Values& inputs)>;

bool is_control_flow(const NodeProto& node);

/// `spec` has the node's name, inputs and outputs. Returns the values of those.
sdk::Values add_control_flow(const NodeProto& node, sdk::Builder builder, sdk::NodeSpec spec,
                             const BodyImporter& import);

}  // namespace hexrun::onnx
