// The nodes that the XPU takes, and the layer that each becomes.
#pragma once

#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

bool knows(std::string_view domain, const hxr_op& op);

/// Throws, with the reason, to decline the node.
void check(const Engine& engine, Node node);

/// If the node is one that a product can end with.
std::optional<Activation> activation_of(Node node);

/// Of a node that is no fused trunk. Its weights are uploaded. `bias` is for a dense layer, and may
/// be null.
Layer layer_of(Engine& engine, Node node, Value bias);

}  // namespace hexrun::xpu
