#include "fpga/compiler/fusion.hpp"

#include "hexrun/sdk/fusion.hpp"

namespace hexrun::fpga {
namespace {

/// The quantisation that would cost a value's readers nothing, or that calibration allows. What
/// leaves the partition has none, so that the host computes it from the exact sums.
std::optional<Quantization> storage_of(Value value) {
  if (value.is_output()) {
    return std::nullopt;
  }
  const Node next = value.only_user();
  if (kind_of(next) == Kind::kMaxPool || kind_of(next) == Kind::kReshape) {
    if (const auto later = storage_of(next.output())) {
      return later;
    }
  }
  std::optional<Quantization> wanted;
  bool suits_all = true;
  for (const Node user : value.users()) {
    const bool quantizes = kind_of(user) == Kind::kQuantize;
    if (quantizes && user.output().is_output()) {
      return std::nullopt;
    }
    const auto own = quantizes ? fixed_quantization(user) : std::nullopt;
    wanted = wanted ? wanted : own;
    suits_all = suits_all && own && own == wanted;
  }
  return suits_all ? wanted : calibrated(value);
}

bool comes_from_host(Value value) {
  const std::optional<Kind> kind = kind_of(value.producer());
  return !kind || (!has_window(*kind) && comes_from_host(value.producer().input(0)));
}

/// It must at least halve the steps, to pay for the larger input.
bool should_unfold(Node node) {
  if (kind_of(node) != Kind::kConvolution || node.integer("groups") != 1) {
    return false;
  }
  const int64_t channels = Operands(node).weights.shape()[1];
  const int64_t taps = window_of(node).taps();
  return 2 * blocks_in(channels * taps) <= taps * blocks_in(channels) &&
         comes_from_host(node.input(0));
}

Bounds bounds_of(Node clamp) {
  if (clamp.is("relu")) {
    return {.least = 0};
  }
  const auto greatest = static_cast<float>(clamp.real("max"));
  return {std::min(static_cast<float>(clamp.real("min")), greatest), greatest};
}

struct Fuser {
  Layer layer_from(Node head) {
    Layer layer{.kind = *kind_of(head), .nodes = {head.get()}};
    layer.given = fixed_quantization(head);
    if (is_product(layer.kind)) {
      add_product(layer);
    } else if (layer.kind == Kind::kAdd) {
      layer.residual = head.input(1);
    }
    if (layer.kind == Kind::kClamp) {
      layer.bounds = bounds_of(head);
    } else if (const Node last = next(layer, Kind::kClamp); last && layer.kind < Kind::kClamp) {
      layer.bounds = bounds_of(last);
      layer.nodes.push_back(last.get());
    }
    if (layer.kind != Kind::kQuantize) {
      layer.stored = storage_of(layer.output());
    } else if (!layer.output().is_output()) {
      layer.stored = layer.given;
    }
    return layer;
  }

  void add_product(Layer& layer) {
    Value bias;
    if (const Value term = next_term(layer); term && is_dense_bias(term, layer.head())) {
      bias = term;
      layer.nodes.push_back(next(layer, Kind::kAdd).get());
    }
    if (const Value term = next_term(layer); term && layer.kind != Kind::kTransposed) {
      layer.residual = term;
      layer.nodes.push_back(next(layer, Kind::kAdd).get());
    }
    layer.unfolds = should_unfold(layer.head());
    layer.filter.emplace(driver, layer.head(), bias, layer.unfolds);
  }

  Node next(const Layer& layer, Kind kind) const {
    const Node user = enabled ? layer.output().only_user() : Node();
    return kind_of(user) == kind && !taken.contains(user.get()) ? user : Node();
  }

  /// What is added to the layer's result, if that is all that reads it.
  Value next_term(const Layer& layer) const {
    const Node sum = next(layer, Kind::kAdd);
    return sum ? sum.input(sum.input(0) == layer.output() ? 1 : 0) : Value();
  }

  Driver& driver;
  const sdk::NodeSet& taken;
  bool enabled;
};

}  // namespace

std::optional<Quantization> calibrated(Value value) {
  const double* range = value.get()->range;
  if (range != nullptr) {
    return Quantization::spanning(static_cast<float>(range[0]), static_cast<float>(range[1]));
  }
  const Node producer = value.producer();
  return kind_of(producer) == Kind::kReshape ? calibrated(producer.input(0)) : std::nullopt;
}

std::vector<Layer> fuse(Driver& driver, const sdk::Graph& graph, bool enabled) {
  return sdk::fuse_nodes<Layer>(graph, [&](Node head, const sdk::NodeSet& taken) {
    Fuser fuser{driver, taken, enabled};
    return in_context([&] { return fuser.layer_from(head); }, "node '", head.name(), "'");
  });
}

}  // namespace hexrun::fpga
