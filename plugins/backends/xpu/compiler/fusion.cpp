#include "xpu/compiler/fusion.hpp"

#include <set>

#include "xpu/compiler/operators.hpp"
#include "xpu/compiler/resnet50.hpp"

namespace hexrun::xpu {
namespace {

/// By `Layer::Kind`.
constexpr std::array kNames{"__xpu__conv2d", "conv2d by phases", "__xpu__fc",     "max_pool2d",
                            "avg_pool2d",    "avg_pool2d",       "broadcast_add", "activation",
                            "softmax",       "reshape"};

class Fuser {
 public:
  Fuser(Engine& engine, bool enabled) : engine_(engine), enabled_(enabled) {}

  bool is_taken(Node node) const { return taken_.contains(node.get()); }

  /// A product takes in what follows it: a bias or a branch, and then an activation.
  Layer layer_from(Node head) {
    Node sum = next(head.output());
    const Value term = sum.is("add") ? sum.input(sum.input(0) == head.output() ? 1 : 0) : Value();
    const bool is_bias = head.is("matmul") && term && term.is_constant() && term.rank() == 1 &&
                         term.shape()[0] == head.input(1).shape()[1];
    Layer layer = layer_of(engine_, head, is_bias ? term : Value());
    if (is_bias || (head.is("conv") && term && may_be_branch(term, head.output()))) {
      layer.other = is_bias ? std::nullopt : std::optional(term.id());
      take(sum, layer);
    }
    const Node last = next(Node(layer.nodes.back()).output());
    if (const auto activation = activation_of(last); activation && !layer.filters.empty()) {
      layer.activation = *activation;
      take(last, layer);
    }
    return layer;
  }

 private:
  static bool may_be_branch(Value term, Value product) {
    return std::ranges::equal(term.shape(), product.shape(), [](int64_t a, int64_t b) {
      return a == b || (!is_known(a) && !is_known(b));
    });
  }

  Node next(Value value) const {
    const Node user = enabled_ ? value.only_user() : Node();
    return user && !is_taken(user) ? user : Node();
  }

  void take(Node node, Layer& layer) {
    taken_.insert(node.get());
    layer.nodes.push_back(node.get());
    layer.output = node.output().id();
  }

  Engine& engine_;
  bool enabled_;
  std::set<const hxr_node*> taken_;
};

}  // namespace

// A layer runs in the place of its last node, when all that its nodes read has been made.
std::vector<Unit> fuse(Engine& engine, const sdk::Graph& graph, bool enabled) {
  Fuser fuser(engine, enabled);
  TensorId next_id = graph.num_values;
  std::map<const hxr_node*, Unit> by_last_node;
  std::vector<Unit> units;
  for (const Node node : graph.nodes) {
    if (is_trunk(node.op())) {
      units.push_back(trunk_of(engine, node, next_id));
    } else if (!fuser.is_taken(node)) {
      const Layer layer = fuser.layer_from(node);
      Unit& unit = by_last_node[layer.nodes.back()];
      unit.name = kNames[layer.kind];
      unit.layers = {layer};
      unit.nodes = layer.nodes;
    }
    if (auto ended = by_last_node.extract(node.get())) {
      units.push_back(std::move(ended.mapped()));
    }
  }
  if (enabled) {
    join_trunks(units);
  }
  return units;
}

}  // namespace hexrun::xpu
