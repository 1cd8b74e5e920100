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

Ops elementwise_ops();
Ops activation_ops();
Ops tensor_ops();
Ops pattern_ops();
Ops indexing_ops();
Ops reduction_ops();
Ops normalization_ops();
Ops dense_ops();
Ops window_ops();
Ops resize_ops();
Ops recurrent_ops();
Ops suppression_ops();
Ops quantization_ops();
Ops attention_ops();
Ops stateful_ops();
Ops einsum_ops();
Ops signal_ops();
Ops loss_ops();
Ops random_ops();
Ops sampling_ops();
Ops scattering_ops();
Ops packing_ops();
Ops ngram_ops();
Ops sequence_ops();
Ops matrix_ops();
Ops experimental_ops();
Ops early_ops();

/// Of the domain `com.microsoft`.
Ops microsoft_ops();

}  // namespace hexrun::onnx
