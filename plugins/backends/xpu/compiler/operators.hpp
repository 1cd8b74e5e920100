// The nodes that the XPU takes, and the layer that each becomes.
#pragma once

#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

bool knows(std::string_view domain, const hxr_op& op);

/// Throws HXR_ERROR_UNSUPPORTED, with the reason, to decline the node.
void check_support(const Engine& engine, Node node);

/// Returns nothing unless the node, which may be null, is an activation that XDNN has.
std::optional<XdnnActivation> activation_of(Node node);

/// Makes the layer of any node but a backbone, and uploads its weights. `fused_bias` is a matmul's
/// bias, or null.
Layer layer_of(Engine& engine, Node node, Value fused_bias);

}  // namespace hexrun::xpu
