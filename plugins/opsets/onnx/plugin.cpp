// The op sets `onnx`, which is ONNX's default domain, and `com.microsoft`.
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
        {elementwise_ops(),  activation_ops(),   tensor_ops(),        pattern_ops(),
         indexing_ops(),     reduction_ops(),    normalization_ops(), dense_ops(),
         window_ops(),       resize_ops(),       recurrent_ops(),     suppression_ops(),
         quantization_ops(), attention_ops(),    stateful_ops(),      einsum_ops(),
         signal_ops(),       loss_ops(),         random_ops(),        sampling_ops(),
         scattering_ops(),   packing_ops(),      ngram_ops(),         sequence_ops(),
         matrix_ops(),       experimental_ops(), early_ops()});
    static const hexrun::sdk::OpSet microsoft("com.microsoft", 1, {microsoft_ops()});
    return hexrun::sdk::PluginContents{.name = "opset-onnx",
                                       .description = "Lowers ONNX's operators",
                                       .op_sets = {ops.get(), microsoft.get()}};
  });
}
