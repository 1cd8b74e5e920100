#include "xpu/compiler/fusion.hpp"

#include "hexrun/sdk/fusion.hpp"
#include "xpu/compiler/operators.hpp"
#include "xpu/compiler/resnet50.hpp"

namespace hexrun::xpu {
namespace {

/// By `Layer::Kind`.
constexpr std::array kNames{"__xpu__conv2d", "conv2d by phases", "__xpu__fc",     "max_pool2d",
                            "avg_pool2d",    "avg_pool2d",       "broadcast_add", "activation",
                            "softmax",       "reshape"};

bool may_be_branch(Value term, Value product) {
  return std::ranges::equal(term.shape(), product.shape(), [](int64_t a, int64_t b) {
    return a == b || (!is_known(a) && !is_known(b));
  });
}

void append(Node node, Layer& layer) {
  layer.nodes.push_back(node.get());
  layer.output = node.output().id();
}

/// A product takes in what follows it: a bias or a branch, and then an activation.
Layer longest_layer(Engine& engine, Node head, const sdk::NodeSet& taken) {
  const auto after = [&](Node node) {
    const Node user = node.output().only_user();
    return taken.contains(user.get()) ? Node() : user;
  };
  const Node sum = after(head);
  const Value term = sum.is("add") ? sum.input(sum.input(0) == head.output() ? 1 : 0) : Value();
  const bool is_bias = head.is("matmul") && term && term.is_constant() && term.rank() == 1 &&
                       term.shape()[0] == head.input(1).shape()[1];
  Layer layer = layer_of(engine, head, is_bias ? term : Value());
  if (is_bias) {
    append(sum, layer);
  } else if (head.is("conv") && term && may_be_branch(term, head.output())) {
    layer.other = term.id();
    append(sum, layer);
  }
  const Node last = after(layer.nodes.back());
  if (const auto activation = activation_of(last); activation && !layer.filters.empty()) {
    layer.activation = *activation;
    append(last, layer);
  }
  return layer;
}

}  // namespace

std::vector<Unit> fuse(Engine& engine, const sdk::Graph& graph, bool enabled) {
  TensorId next_id = graph.num_values;
  std::vector<Unit> units = sdk::fuse_nodes<Unit>(graph, [&](Node head, const sdk::NodeSet& taken) {
    if (is_trunk(head.op())) {
      return trunk_of(engine, head, next_id);
    }
    const Layer layer = enabled ? longest_layer(engine, head, taken) : layer_of(engine, head, {});
    return Unit{kNames[layer.kind], {layer}, layer.nodes};
  });
  if (enabled) {
    join_trunks(units);
  }
  return units;
}

}  // namespace hexrun::xpu
