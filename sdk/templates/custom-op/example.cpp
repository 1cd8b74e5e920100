// The op set `com.example`, whose operators an ONNX model can name. It shows both ways to add one.
#include <hexrun/sdk/op_set.hpp>
#include <numeric>

namespace {

using namespace hexrun;
using namespace hexrun::sdk;

/// x + sin²(αx) / α. It is lowered into `base`, so every device can run it and fuse it.
Values lower_snake(Node node, Builder builder) {
  const Value x = node.input(0);
  const double given = node.real("alpha", 1);
  require(is_float(x.dtype()) && given != 0, "it needs floats, and an alpha that is not 0");
  const Value alpha = builder.scalar(given, x.dtype());
  const Value sine = builder.op("sin", {builder.op("mul", {x, alpha})});
  return {builder.op("add", {x, builder.op("div", {builder.op("mul", {sine, sine}), alpha})})};
}

/// It is called at load, when extents may be HXR_UNKNOWN, and again for each new shape.
Types infer_running_max(Node /*node*/, Inputs inputs) {
  require(inputs[0].dtype == HXR_F32 && inputs[0].rank > 0, "it needs f32 of rank 1 or more, not ",
          inputs[0]);
  return {inputs[0]};
}

/// The greatest element so far along the last axis. It has its own kernel, which `ref` runs.
void run_running_max(Node /*node*/, Call call) {
  const std::span<const float> x = call.input(0).elements<const float>();
  const std::span<float> y = call.output().elements<float>();
  const size_t length = call.input(0).shape().back();
  for (size_t start = 0; start < x.size(); start += length) {
    const std::span<const float> line = x.subspan(start, length);
    std::partial_sum(line.begin(), line.end(), &y[start], std::ranges::max);
  }
}

Ops operators() {
  return {
      {.name = "Snake", .attributes = "alpha", .lower = lower_snake},
      {.name = "RunningMax", .infer = infer_running_max, .run = run_running_max},
  };
}

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table, [] {
    static const OpSet ops("com.example", 1, {operators()});
    return PluginContents{.name = "opset-example", .version = "0.1", .op_sets = {ops.get()}};
  });
}
