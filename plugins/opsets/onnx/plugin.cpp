// The op set `onnx`, which is ONNX's default domain.
#include "families.hpp"

namespace {

/// The newest opset whose changes the lowerings know. A later one may give an operator a new
/// meaning.
constexpr int32_t kNewestOpset = 29;

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::onnx;
  return hexrun::sdk::describe_plugin(host, [] {
    static const hexrun::sdk::OpSet ops(
        kDomain, kNewestOpset,
        {
            activation_ops(),     attention_ops(),      causal_conv_ops(),  conv_and_pooling_ops(),
            depth_to_space_ops(), determinant_ops(),    early_ops(),        einsum_ops(),
            elementwise_ops(),    experimental_ops(),   fft_ops(),          gemm_ops(),
            grid_sample_ops(),    grouped_matmul_ops(), indexing_ops(),     linear_attention_ops(),
            loss_ops(),           narrow_integer_ops(), nms_ops(),          normalization_ops(),
            pack_ops(),           pad_and_tile_ops(),   quantization_ops(), random_ops(),
            recurrent_ops(),      reduction_ops(),      resize_ops(),       roi_ops(),
            scan_output_ops(),    scatter_ops(),        sequence_ops(),     shape_ops(),
            softmax_ops(),        tfidf_ops(),          top_k_ops(),
        });
    return hexrun::sdk::PluginContents{
        .name = "opset-onnx", .description = "Lowers ONNX's operators", .op_sets = {ops.get()}};
  });
}
