// The `base` op set, a family to a file. docs/reference/operators.md says what each operator means.
#pragma once

#include "common/lowering.hpp"
#include "common/table.hpp"
#include "hexrun/base/term.hpp"
#include "hexrun/sdk/op_set.hpp"
#include "common/decimal.hpp"
#include "hexrun/base/operators.hpp"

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

Ops unary_ops();
Ops cast_ops();
Ops binary_ops();
Ops activation_ops();
Ops shape_ops();
Ops movement_ops();
Ops padding_ops();
Ops indexing_ops();
Ops line_ops();
Ops reduction_ops();
Ops matmul_ops();
Ops convolution_ops();
Ops pooling_ops();
Ops resize_ops();
Ops recurrent_ops();
Ops transformer_ops();
Ops quantization_ops();
Ops scattering_ops();
Ops distinct_ops();
Ops random_ops();
Ops region_ops();

// Lowerings that the frontends share, in shared/.
Ops accumulation_ops();
Ops einsum_ops();
Ops formula_ops();
Ops norm_ops();
Ops pattern_ops();
Ops sampling_ops();



// What the composites share with the `matmul` and the `conv` that they lower to.
/// The types of the real numbers that a convolution or a matmul multiplies. For a quantised one,
/// these are the types that `dequantize` would give.
struct RealOperands {
TensorView x;
TensorView weights;
};

RealOperands real_operands(const Linear& op, Inputs inputs);
Type matmul_type(const TensorView& a, const TensorView& b);
Types infer_matmul(Node node, Inputs inputs);
Cost matmul_cost(Node node, Inputs inputs, const TensorView& output);
Types infer_convolution(Node node, Inputs inputs);
Cost convolution_cost(Node node, Inputs inputs, const TensorView& output);
sdk::Attributes convolution_attributes(const Conv& conv);

/// Applies the first rule of `rewrites/` that matches the node. Returns nothing if none does.
Values rewrite(Node node, Builder builder);

/// Quantises a convolution or a matmul with constant weights to int8, when the user asks for that.
Values quantize_conv_or_matmul(Node node, Builder builder);

/// Implements the field of `hxr_op_set` that has this name.
int32_t holds_probabilities(const hxr_value* value);

}  // namespace hexrun::base
