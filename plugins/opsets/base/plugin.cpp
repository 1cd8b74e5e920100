// The `base` op set: the one vocabulary that frontends lower to and backends implement.
#include "halves.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::base;
  using hexrun::sdk::OpSet;
  return hexrun::sdk::describe_plugin(host, [] {
    // clang-format off
    static const OpSet ops("base", 1, {
        cast_ops(), shape_ops(), movement_ops(), padding_ops(), indexing_ops(), random_ops(),
        with_fp16(unary_ops()), with_fp16(binary_ops()), with_fp16(line_ops()),
        with_fp16(reduction_ops()), with_fp16(matmul_ops()), with_fp16(convolution_ops()),
        with_fp16(pooling_ops()), with_fp16(resize_ops()), with_fp16(recurrent_ops()),
        with_fp16(scattering_ops()), with_fp16(distinct_ops()), with_fp16(region_ops()),
        activation_ops(), transformer_ops(), quantization_ops(), narrowing_ops(),
        accumulation_ops(), einsum_ops(), formula_ops(), norm_ops(), pattern_ops(), sampling_ops()},
        OpSet::rewrite<rewrite>, OpSet::rewrite<quantize_conv_or_matmul>, holds_probabilities);
    // clang-format on
    return hexrun::sdk::PluginContents{
        .name = "opset-base",
        .description = "The operators that backends see, with reference kernels",
        .op_sets = {ops.get()}};
  });
}
