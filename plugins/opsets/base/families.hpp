// The `base` op set, a family to a file. docs/operators.md says what each operator means.
#pragma once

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
Ops binary_ops();
Ops activation_ops();
Ops shape_ops();
Ops movement_ops();
Ops indexing_ops();
Ops reduction_ops();
Ops matmul_ops();
Ops convolution_ops();
Ops pooling_ops();
Ops resize_ops();
Ops recurrent_ops();

/// The rewrites that help every device.
Values rewrite(Node node, Builder builder);

}  // namespace hexrun::base
