// The `base` op set, a family to a file. docs/reference/operators.md says what each operator means.
#pragma once

#include "common/lowering.hpp"
#include "common/table.hpp"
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

/// In f32, unless it is in f64.
inline Term in_floats(const Term& x) { return x.as(x.dtype() == HXR_F64 ? HXR_F64 : HXR_F32); }

// What the composites share with the products that they are made of.
Type product_type(const TensorView& a, const TensorView& b);
Types infer_matmul(Node node, Inputs inputs);
Cost matmul_cost(Node node, Inputs inputs, const TensorView& output);
Types infer_convolution(Node node, Inputs inputs);
Cost convolution_cost(Node node, Inputs inputs, const TensorView& output);
sdk::Attributes convolution_attributes(Node node);

/// The rewrites that help every device.
Values rewrite(Node node, Builder builder);

/// Makes a product with constant weights compute on bytes.
Values quantize_product(Node node, Builder builder);

/// As `hxr_op_set` describes it.
int32_t holds_probabilities(const hxr_value* value);

}  // namespace hexrun::base
