// The `onnx` op set. Each file adds a family of operators, nearly all of which lower into `base`.
// Operators with lower-case names are not ONNX's: they are helpers that the lowerings and the
// reader add.
//
// A row applies from its `since` version until the next row of the same name.
#pragma once

#include "hexrun/sdk/op_set.hpp"

namespace hexrun::onnx {

using sdk::Builder;
using sdk::input_mask;
using sdk::Node;
using sdk::Op;
using sdk::Ops;
using sdk::Value;
using sdk::Values;

inline constexpr const char* kDomain = "onnx";

Ops activation_ops();
Ops attention_ops();
Ops causal_conv_ops();
Ops conv_and_pooling_ops();
Ops depth_to_space_ops();
Ops determinant_ops();
Ops early_ops();
Ops einsum_ops();
Ops elementwise_ops();
Ops experimental_ops();
Ops fft_ops();
Ops gemm_ops();
Ops grid_sample_ops();
Ops grouped_matmul_ops();
Ops indexing_ops();
Ops linear_attention_ops();
Ops loss_ops();
Ops narrow_integer_ops();
Ops nms_ops();
Ops normalization_ops();
Ops pack_ops();
Ops pad_and_tile_ops();
Ops quantization_ops();
Ops random_ops();
Ops recurrent_ops();
Ops reduction_ops();
Ops resize_ops();
Ops roi_ops();
Ops scan_output_ops();
Ops scatter_ops();
Ops sequence_ops();
Ops shape_ops();
Ops softmax_ops();
Ops tfidf_ops();
Ops top_k_ops();

}  // namespace hexrun::onnx
