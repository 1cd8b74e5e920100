// The `onnx` op set: ONNX's default domain.
#include "families.hpp"

namespace {

/// The newest opset whose changes the lowerings know. A later one may give an operator a new
/// meaning.
constexpr int32_t kNewestOpset = 29;

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  using namespace hexrun::onnx;
  return hexrun::sdk::describe_plugin(host, [] {
    static const hexrun::sdk::OpSet ops("onnx", kNewestOpset,
                                        {elementwise_ops(), tensor_ops(), reduction_ops(),
                                         dense_ops(), window_ops(), resize_ops()});
    return hexrun::sdk::PluginContents{
        .name = "opset-onnx", .description = "Lowers ONNX's operators", .op_set = ops.get()};
  });
}
