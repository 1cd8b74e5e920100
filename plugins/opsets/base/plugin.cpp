// The `base` op set: the one vocabulary that frontends lower to and backends implement.
#include "families.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::base;
  using hexrun::sdk::OpSet;
  return hexrun::sdk::describe_plugin(host, [] {
    static const OpSet ops("base", 1,
                           {unary_ops(), cast_ops(), binary_ops(), activation_ops(), shape_ops(),
                            movement_ops(), padding_ops(), indexing_ops(), line_ops(),
                            reduction_ops(), matmul_ops(), convolution_ops(), pooling_ops(),
                            resize_ops(), recurrent_ops(), transformer_ops(), quantization_ops()},
                           OpSet::rewrite<rewrite>, OpSet::rewrite<quantize_product>);
    return hexrun::sdk::PluginContents{
        .name = "opset-base",
        .description = "The operators that backends see, with reference kernels",
        .op_sets = {ops.get()}};
  });
}
