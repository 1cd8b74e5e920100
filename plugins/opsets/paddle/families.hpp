// The `paddle` op set, a family to a file, under the operators' legacy names.
//
// Those in lowerings/ become `base` nodes. Those in kernels/ have no counterpart there, and bring
// their own kernels.
#pragma once

#include "common/decimal.hpp"
#include "hexrun/sdk/op_set.hpp"

namespace hexrun::paddle {

using sdk::Builder;
using sdk::Node;
using sdk::Op;
using sdk::Ops;
using sdk::Type;
using sdk::Value;
using sdk::Values;

// In kernels/.
Ops adaptive_pool_kernels();
Ops anchors_kernels();
Ops beam_search_kernels();
Ops box_coder_kernels();
Ops conv_transpose_pads_kernels();
Ops ctc_align_kernels();
Ops linear_algebra_kernels();
Ops lod_queries_kernels();
Ops lstm_cells_kernels();
Ops nms_kernels();
Ops proposals_kernels();
Ops roi_kernels();
Ops searchsorted_kernels();
Ops sequence_pool_kernels();
Ops sequence_rows_kernels();
Ops special_functions_kernels();
Ops tensor_array_kernels();
Ops viterbi_kernels();

// In lowerings/.
Ops activation_ops();
Ops arithmetic_ops();
Ops convolution_ops();
Ops creation_ops();
Ops diagonal_ops();
Ops flip_roll_triangle_ops();
Ops grid_sample_ops();
Ops im2col_ops();
Ops indexing_ops();
Ops interpolate_ops();
Ops linear_algebra_ops();
Ops loss_ops();
Ops matmul_ops();
Ops normalization_ops();
Ops pad_and_crop_ops();
Ops pooling_ops();
Ops quantization_ops();
Ops random_ops();
Ops recurrent_ops();
Ops reduction_ops();
Ops roi_ops();
Ops scatter_ops();
Ops shape_ops();
Ops shuffle_ops();
Ops sort_and_top_k_ops();
Ops tensor_array_ops();
Ops tile_and_expand_ops();
Ops xpu_ops();
Ops yolo_box_ops();

}  // namespace hexrun::paddle
