// The op set `com.microsoft`, which holds ONNX Runtime's own operators.
#include "families.hpp"

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::microsoft;
  return hexrun::sdk::describe_plugin(host, [] {
    static const hexrun::sdk::OpSet ops("com.microsoft", 1,
                                        {
                                            attention_ops(),
                                            block_gather_ops(),
                                            block_matmul_ops(),
                                            dynamic_quantization_ops(),
                                            expert_ops(),
                                            fused_ops(),
                                            group_query_attention_ops(),
                                            hybrid_layer_ops(),
                                            normalization_ops(),
                                            qlinear_ops(),
                                            rotary_ops(),
                                        });
    return hexrun::sdk::PluginContents{.name = "opset-microsoft",
                                       .description = "Lowers ONNX Runtime's own operators",
                                       .op_sets = {ops.get()}};
  });
}
