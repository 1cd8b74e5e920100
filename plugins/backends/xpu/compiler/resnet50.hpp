// The backbones of ResNet-50 and ResNet-50-D, from the first convolution to the global average, as
// the units `__xpu__resnet50` and `__xpu__resnet50_d`. One description of each network serves both
// to build it from Paddle-Lite's operator and to recognise it among layers.
#pragma once

#include "xpu/compiler/layer.hpp"

namespace hexrun::xpu {

bool is_backbone(std::string_view op);

/// Builds the unit of a backbone operator, whose lists of operands its op set has checked. The
/// inner tensors take ids from `next_id` on.
Unit backbone_of(Engine& engine, Node node, TensorId& next_id);

/// Replaces the units of each backbone by one. Every shape and attribute must match, and nothing
/// else may read its inner tensors.
void join_backbones(std::vector<Unit>& units);

}  // namespace hexrun::xpu
