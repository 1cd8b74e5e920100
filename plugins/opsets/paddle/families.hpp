// The `paddle` op set, a family to a file, under the operators' legacy names.
//
// Those in lowerings/ become `base` nodes. Those in kernels/ have no counterpart there, and bring
// their own kernels.
#pragma once

#include "hexrun/sdk/op_set.hpp"
#include "common/decimal.hpp"

namespace hexrun::paddle {

using sdk::Builder;
using sdk::Node;
using sdk::Op;
using sdk::Ops;
using sdk::Type;
using sdk::Value;
using sdk::Values;

Ops activation_ops();
Ops arithmetic_ops();
Ops convolution_ops();
Ops creation_ops();
Ops dense_ops();
Ops indexing_ops();
Ops normalization_ops();
Ops quantization_ops();
Ops recurrent_ops();
Ops reduction_ops();
Ops resampling_ops();
Ops shape_ops();
Ops pattern_ops();
Ops random_ops();
Ops sampling_ops();
Ops head_ops();
Ops algebra_ops();
Ops diagonal_ops();
Ops list_ops();
Ops loss_ops();
Ops ranking_ops();
Ops scattering_ops();
Ops xpu_ops();

Ops anchor_ops();
Ops array_ops();
Ops box_ops();
Ops geometry_ops();
Ops proposal_ops();
Ops region_ops();
Ops sequence_ops();
Ops suppression_ops();
Ops ragged_ops();
Ops beam_ops();
Ops matrix_ops();
Ops tagging_ops();
Ops search_ops();
Ops special_ops();

}  // namespace hexrun::paddle
