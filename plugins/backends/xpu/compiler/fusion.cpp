#include "xpu/compiler/fusion.hpp"

#include "hexrun/sdk/epilogue.hpp"
#include "hexrun/sdk/fusion.hpp"
#include "xpu/compiler/operators.hpp"
#include "xpu/compiler/resnet50.hpp"

namespace hexrun::xpu {
namespace {

/// The names of the profile's rows, in the order of `Layer::Kind`. Those that start with `__xpu__`
/// are Paddle-Lite's names for the same fused operators.
constexpr std::array kKernelNames{
    "__xpu__conv2d", "conv2d by phases", "__xpu__fc",  "max_pool2d", "avg_pool2d",
    "avg_pool2d",    "broadcast_add",    "activation", "softmax",    "reshape"};

/// The device does not broadcast a residual. Where both shapes are open, the planner checks again.
bool has_same_shape(Value residual, Value result) {
  return std::ranges::equal(residual.shape(), result.shape());
}

/// A matmul fuses a bias, a plain convolution fuses a residual, and both of them and a transposed
/// convolution fuse an activation.
sdk::EpilogueRules epilogue_rules(Node head, const sdk::NodeSet& taken) {
  if (!base::Linear::matches(head)) {
    return {};
  }
  return {.bias = true,
          .residual =
              [head](Value residual, Value result) {
                return is(head, base::OpKind::kConv) && has_same_shape(residual, result);
              },
          .activation = [](Node node) { return activation_of(node).has_value(); },
          .is_taken = [&taken](Node node) { return taken.contains(node.get()); }};
}

Layer fused_layer(Engine& engine, Node head, const sdk::EpilogueRules& rules) {
  const sdk::Epilogue epilogue = sdk::match_epilogue(head, rules);
  Layer layer = layer_of(engine, head, epilogue.bias);
  if (epilogue.residual) {
    layer.residual = epilogue.residual.id();
  }
  if (epilogue.activation) {
    layer.activation = *activation_of(epilogue.activation);
  }
  layer.nodes = epilogue.nodes;
  layer.output = epilogue.output().id();
  return layer;
}

}  // namespace

std::vector<Unit> fuse(Engine& engine, const sdk::Graph& graph, bool enabled) {
  TensorId next_id = graph.num_values;
  std::vector<Unit> units = sdk::fuse_nodes<Unit>(graph, [&](Node head, const sdk::NodeSet& taken) {
    if (is_backbone(head.op())) {
      return backbone_of(engine, head, next_id);
    }
    const Layer layer =
        fused_layer(engine, head, enabled ? epilogue_rules(head, taken) : sdk::EpilogueRules());
    return Unit{kKernelNames[layer.kind], {layer}, layer.nodes};
  });
  if (enabled) {
    join_backbones(units);
  }
  return units;
}

}  // namespace hexrun::xpu
