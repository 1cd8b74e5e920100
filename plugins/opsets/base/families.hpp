// The `base` op set, a family to a file. docs/reference/operators.md says what each operator means.
#pragma once

#include "common/decimal.hpp"
#include "common/lowering.hpp"
#include "common/table.hpp"
#include "hexrun/base/operators.hpp"
#include "hexrun/base/term.hpp"
#include "hexrun/sdk/op_set.hpp"

namespace hexrun::base {

using sdk::Builder;
using sdk::Call;
using sdk::Cost;
using sdk::input_mask;
using sdk::Inputs;
using sdk::Node;
using sdk::Op;
using sdk::Ops;
using sdk::Type;
using sdk::Types;
using sdk::Value;
using sdk::Values;

Ops activation_ops();
Ops attention_ops();
Ops binary_ops();
Ops block_quantization_ops();
Ops cached_attention_ops();
Ops cast_ops();
Ops convolution_ops();
Ops cumulative_ops();
Ops data_movement_ops();
Ops fourier_ops();
Ops gather_ops();
Ops iota_ops();
Ops layer_norm_ops();
Ops matmul_ops();
Ops non_zero_ops();
Ops pad_ops();
Ops pooling_ops();
Ops quantization_ops();
Ops random_ops();
Ops recurrent_ops();
Ops reduction_ops();
Ops reshape_ops();
Ops resize_ops();
Ops roi_align_ops();
Ops rotary_ops();
Ops sample_ops();
Ops scatter_ops();
Ops softmax_ops();
Ops top_k_ops();
Ops unary_ops();
Ops unique_ops();

// In decompositions/: operators that several frontends share, and that are always lowered, so no
// backend sees them.
Ops col2im_ops();
Ops depth_to_space_ops();
Ops einsum_ops();
Ops grid_sample_ops();
Ops im2col_ops();
Ops math_functions_ops();
Ops normalization_ops();
Ops scatter_reduce_ops();
Ops tile_flip_triangle_ops();

/// The types of the real numbers that a convolution or a matmul multiplies. For a quantised one,
/// these are the types that `dequantize` would give.
struct RealOperands {
  TensorView x;
  TensorView weights;
};

RealOperands real_operands(const Linear& op, Inputs inputs);

// What the composites share with the `matmul` and the `conv` that they lower to.
Type matmul_type(const TensorView& a, const TensorView& b);
Types infer_matmul(Node node, Inputs inputs);
Cost matmul_cost(Node node, Inputs inputs, const TensorView& output);
Types infer_convolution(Node node, Inputs inputs);
Cost convolution_cost(Node node, Inputs inputs, const TensorView& output);
sdk::Attributes convolution_attributes(const Conv& conv);

/// Returns the type of `x` once the tables have turned and broadcast it. Throws unless they suit
/// it.
Type turned_type(const TensorView& x, const TensorView& cosines, const TensorView& sines);

/// Applies the first rule of `rewrites/` that matches the node. Returns nothing if none does.
Values rewrite(Node node, Builder builder);

/// Quantises a convolution or a matmul with constant weights to int8, when the user asks for that.
Values quantize_conv_or_matmul(Node node, Builder builder);

/// These two implement the fields of `hxr_op_set` that have their names.
int32_t holds_probabilities(const hxr_value* value);
int32_t treats_samples_apart(const hxr_node* node, const hxr_cut* cut);

}  // namespace hexrun::base
