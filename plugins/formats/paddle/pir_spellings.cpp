#include "pir_spellings.hpp"

#include <algorithm>
#include <iterator>

namespace hexrun::paddle {
namespace {

constexpr std::string_view kInterpolation = "X OutSize SizeTensor Scale";

constexpr Spelling kSpellings[] = {
    // Functions of one element.
    {"abs"},
    {"assign"},
    {"ceil"},
    {"cos"},
    {"erf"},
    {"exp"},
    {"floor"},
    {"gelu"},
    {"log"},
    {"logical_not"},
    {"relu"},
    {"relu6"},
    {"sigmoid"},
    {"silu"},
    {"sin"},
    {"sqrt"},
    {"square"},
    {"swish"},
    {"tanh"},
    {"cast", "", "X", "Out", "dtype:out_dtype"},
    {"clip", "", "X Min Max"},
    {"dropout", "", "X Seed dropout_prob", "Out", "mode:dropout_implementation p:dropout_prob"},
    {"hardsigmoid", "hard_sigmoid"},
    {"hardswish", "hard_swish"},
    {"leaky_relu", "", "X", "Out", "negative_slope:alpha"},
    {"prelu", "", "X Alpha"},
    {"scale", "", "X ScaleTensor"},

    // Functions of two.
    {"add", "elementwise_add", "X Y"},
    {"subtract", "elementwise_sub", "X Y"},
    {"multiply", "elementwise_mul", "X Y"},
    {"divide", "elementwise_div", "X Y"},
    {"floor_divide", "elementwise_floordiv", "X Y"},
    {"remainder", "elementwise_mod", "X Y"},
    {"maximum", "elementwise_max", "X Y"},
    {"minimum", "elementwise_min", "X Y"},
    {"elementwise_pow", "", "X Y"},
    {"equal", "", "X Y"},
    {"not_equal", "", "X Y"},
    {"less_than", "", "X Y"},
    {"less_equal", "", "X Y"},
    {"greater_than", "", "X Y"},
    {"greater_equal", "", "X Y"},
    {"logical_and", "", "X Y"},
    {"logical_or", "", "X Y"},

    // Making and rearranging tensors.
    {"arange", "range", "Start End Step"},
    {"assign_value", "", "Unread"},
    {"concat", "", "X AxisTensor"},
    {"embedding", "lookup_table_v2", "Ids W"},
    {"flatten", "flatten_contiguous_range"},
    {"full", "fill_constant", ""},
    {"full_int_array", "assign_value", "", "Out", "value:values"},
    {"full_with_tensor", "fill_constant", "ValueTensor ShapeTensorList"},
    {"gather", "", "X Index Axis"},
    {"nonzero", "where_index", "Condition"},
    {"one_hot", "one_hot_v2", "X depth_tensor"},
    {"reshape", "reshape2", "X ShapeTensor"},
    {"set_value", "", "Input StartsTensorList EndsTensorList StepsTensorList"},
    {"set_value_with_tensor", "set_value",
     "Input ValueTensor StartsTensorList EndsTensorList StepsTensorList"},
    {"shape", "", "Input"},
    {"shape64", "shape", "Input", "Out", "int64=1"},
    {"slice", "", "Input StartsTensorList EndsTensorList"},
    {"split", "", "X SectionsTensorList AxisTensor"},
    {"split_with_num", "split", "X AxisTensor"},
    {"squeeze", "squeeze2", "X axes"},
    {"stack", "", "X", "Y"},
    {"transpose", "transpose2", "X", "Out", "perm:axis"},
    {"unsqueeze", "unsqueeze2", "X AxesTensorList"},

    // Reductions.
    {"all", "reduce_all", "X", "Out", "axis:dim keepdim:keep_dim"},
    {"any", "reduce_any", "X", "Out", "axis:dim keepdim:keep_dim"},
    {"argmax", "arg_max", "X axis"},
    {"max", "reduce_max", "X dim", "Out", "keepdim:keep_dim"},
    {"mean", "reduce_mean", "X dim", "Out", "axis:dim keepdim:keep_dim"},
    {"min", "reduce_min", "X dim", "Out", "keepdim:keep_dim"},
    {"softmax"},
    {"sum", "reduce_sum", "X dim", "Out", "keepdim:keep_dim dtype:out_dtype"},

    // Layers.
    {"batch_norm", "", "X Mean Variance Scale Bias", "Y", "data_format:data_layout"},
    {"bilinear_interp", "bilinear_interp_v2", kInterpolation, "Out", "data_format:data_layout"},
    {"conv2d", "", "Input Filter", "Output"},
    {"conv2d_transpose", "", "Input Filter output_size", "Output"},
    {"depthwise_conv2d", "", "Input Filter", "Output"},
    {"depthwise_conv2d_transpose", "", "Input Filter output_size", "Output"},
    {"layer_norm", "", "X Scale Bias", "Y"},
    {"matmul", "matmul_v2", "X Y", "Out", "transpose_x:trans_x transpose_y:trans_y"},
    {"nearest_interp", "nearest_interp_v2", kInterpolation, "Out", "data_format:data_layout"},
    {"pool2d", "", "X ksize"},
    {"rnn", "", "Input PreState WeightList SequenceLength DropoutState", "Out DropoutState State"},

    // Arrays, sequences and detection.
    {"array_length", "lod_array_length"},
    {"array_read", "read_from_array", "X I"},
    {"array_to_tensor", "tensor_array_to_tensor", "X", "Out OutIndex"},
    {"array_write", "write_to_array", "Array X I"},
    {"generate_proposals", "generate_proposals_v2", "Scores BboxDeltas ImShape Anchors Variances",
     "RpnRois RpnRoiProbs RpnRoisNum", "pre_nms_top_n:pre_nms_topN post_nms_top_n:post_nms_topN"},
    {"legacy_generate_proposals", "generate_proposals",
     "Scores BboxDeltas ImInfo Anchors Variances", "RpnRois RpnRoiProbs RpnRoisNum",
     "pre_nms_top_n:pre_nms_topN post_nms_top_n:post_nms_topN"},
    {"multiclass_nms3", "", "BBoxes Scores RoisNum", "Out Index NmsRoisNum"},
    {"roi_align", "", "X ROIs RoisNum"},
    {"sequence_expand", "", "X Y"},
};

}  // namespace

const Spelling* find_spelling(std::string_view name) {
  name.remove_suffix(name.ends_with('_') ? 1 : 0);
  const Spelling* found = std::ranges::find(kSpellings, name, &Spelling::name);
  return found != std::end(kSpellings) ? found : nullptr;
}

}  // namespace hexrun::paddle
