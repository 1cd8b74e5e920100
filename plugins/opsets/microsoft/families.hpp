// The op set `com.microsoft`: the operators that ONNX Runtime's optimiser, quantisers and model
// builder write. Each file adds a family of them. They lower into `base`, or into the ONNX
// operators that they were fused from.
#pragma once

#include "hexrun/sdk/op_set.hpp"

namespace hexrun::microsoft {

using sdk::Attributes;
using sdk::Builder;
using sdk::input_mask;
using sdk::Node;
using sdk::Op;
using sdk::Ops;
using sdk::Value;
using sdk::Values;

Ops attention_ops();
Ops block_gather_ops();
Ops block_matmul_ops();
Ops dynamic_quantization_ops();
Ops expert_ops();
Ops fused_ops();
Ops group_query_attention_ops();
Ops hybrid_layer_ops();
Ops normalization_ops();
Ops qlinear_ops();
Ops rotary_ops();

}  // namespace hexrun::microsoft
