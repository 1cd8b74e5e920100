// The `base` op set: the one vocabulary that frontends lower to and backends implement.
//
// A family whose kernels compute on elements is wrapped in `with_fp16`. One that only moves them,
// or that has only composites, needs no wrapper.
#include "fp16.hpp"
#include "hexrun/base/int8.hpp"
#include "narrow/int8.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::base;
  using hexrun::sdk::OpSet;
  return hexrun::sdk::describe_plugin(host, [] {
    static const OpSet ops("base", 1,
                           {
                               with_fp16(activation_ops()),
                               attention_ops(),
                               with_fp16(binary_ops()),
                               with_fp16(block_quantization_ops()),
                               cached_attention_ops(),
                               cast_ops(),
                               with_fp16(convolution_ops()),
                               with_fp16(cumulative_ops()),
                               data_movement_ops(),
                               with_fp16(fourier_ops()),
                               gather_ops(),
                               iota_ops(),
                               layer_norm_ops(),
                               with_fp16(matmul_ops()),
                               with_fp16(non_zero_ops()),
                               pad_ops(),
                               with_fp16(pooling_ops()),
                               quantization_ops(),
                               random_ops(),
                               with_fp16(recurrent_ops()),
                               with_fp16(reduction_ops()),
                               reshape_ops(),
                               with_fp16(resize_ops()),
                               with_fp16(roi_align_ops()),
                               rotary_ops(),
                               sample_ops(),
                               with_fp16(scatter_ops()),
                               softmax_ops(),
                               with_fp16(top_k_ops()),
                               with_fp16(unary_ops()),
                               with_fp16(unique_ops()),
                               col2im_ops(),
                               depth_to_space_ops(),
                               einsum_ops(),
                               grid_sample_ops(),
                               im2col_ops(),
                               math_functions_ops(),
                               normalization_ops(),
                               scatter_reduce_ops(),
                               tile_flip_triangle_ops(),
                               narrowing_ops(),
                           },
                           OpSet::rewrite<rewrite>, OpSet::rewrite<quantize_conv_or_matmul>,
                           holds_probabilities, treats_samples_apart, OpSet::narrow<narrow_form>);
    static const OpSet quantized(kInt8Domain, 1, {int8_ops(*ops.get())});
    return hexrun::sdk::PluginContents{
        .name = "opset-base",
        .description = "The operators that backends see, with reference kernels",
        .op_sets = {ops.get(), quantized.get()}};
  });
}
