#include "fpga/compiler/fusion.hpp"

#include "hexrun/sdk/epilogue.hpp"
#include "hexrun/sdk/fusion.hpp"

namespace hexrun::fpga {
namespace {

/// Returns the quantisation to which all the value's readers would round it anyway, or else the
/// calibrated one. A value that leaves the partition has none, so that the host computes it from
/// the exact sums.
std::optional<Quantization> storage_quantization(Value value) {
  if (value.is_output()) {
    return std::nullopt;
  }
  // Rounding commutes with a maximum and with a reshape, so what comes after those decides.
  const Node next = value.only_user();
  if (kind_of(next) == LayerKind::kMaxPool || kind_of(next) == LayerKind::kReshape) {
    if (const auto later = storage_quantization(next.output())) {
      return later;
    }
  }
  std::optional<Quantization> wanted;
  bool suits_all = true;
  for (const Node user : value.users()) {
    const bool quantizes = kind_of(user) == LayerKind::kQuantize;
    if (quantizes && user.output().is_output()) {
      return std::nullopt;
    }
    const auto own = quantizes ? constant_quantization_of(user) : std::nullopt;
    wanted = wanted ? wanted : own;
    suits_all = suits_all && own && own == wanted;
  }
  return suits_all ? wanted : calibrated(value);
}

bool comes_from_host(Value value) {
  const std::optional<LayerKind> kind = kind_of(value.producer());
  return !kind || (!has_window(*kind) && comes_from_host(base::first_input(value.producer())));
}

/// im2col must at least halve the engine's steps, to pay for the larger input.
bool should_use_im2col(Node node) {
  if (kind_of(node) != LayerKind::kConv) {
    return false;
  }
  const base::Conv conv(node);
  const int64_t channels = conv.weights().shape()[1];
  const int64_t taps = window_of(conv).taps();
  return conv.groups() == 1 && 2 * blocks_in(channels * taps) <= taps * blocks_in(channels) &&
         comes_from_host(conv.x());
}

/// The phases of a transposed convolution write spaced outputs, for which no residual is loaded.
sdk::EpilogueRules epilogue_rules(LayerKind head, const sdk::NodeSet& taken) {
  const bool adds_residual = has_weights(head) && head != LayerKind::kConvTranspose;
  const bool clamps = has_window(head) || head == LayerKind::kAdd;
  return {.bias = true,
          .residual = [=](Value /*residual*/, Value /*result*/) { return adds_residual; },
          .activation = [=](Node node) { return clamps && kind_of(node) == LayerKind::kClamp; },
          .is_taken = [&taken](Node node) { return taken.contains(node.get()); }};
}

Layer make_layer(Driver& driver, Node head, const sdk::EpilogueRules& rules,
                 sdk::BlobReader* blob) {
  const sdk::Epilogue epilogue = sdk::match_epilogue(head, rules);
  Layer layer{.kind = *kind_of(head),
              .nodes = epilogue.nodes,
              .constant_quantization = constant_quantization_of(head),
              .residual = epilogue.residual};
  if (has_weights(layer.kind)) {
    layer.uses_im2col = should_use_im2col(head);
    if (blob != nullptr) {
      layer.weights.emplace(driver, base::Linear(head), layer.uses_im2col, *blob);
    } else {
      layer.weights.emplace(driver, base::Linear(head), epilogue.bias, layer.uses_im2col);
    }
  } else if (layer.kind == LayerKind::kAdd) {
    layer.residual = base::Binary(head).b();
  }
  if (const Node clamp = layer.kind == LayerKind::kClamp ? head : epilogue.activation) {
    layer.clamp = Clamp::of(base::Activation(clamp));
  }
  if (layer.kind != LayerKind::kQuantize) {
    layer.output_quantization = storage_quantization(layer.output());
  } else if (!layer.output().is_output()) {
    layer.output_quantization = layer.constant_quantization;
  }
  return layer;
}

}  // namespace

std::optional<Quantization> calibrated(Value value) {
  if (const double* range = value.get()->range) {
    return quantization_for_range(static_cast<float>(range[0]), static_cast<float>(range[1]));
  }
  const auto reshape = base::as<base::Reshape>(value.producer());
  return reshape ? calibrated(reshape->x()) : std::nullopt;
}

std::vector<Layer> fuse(Driver& driver, const sdk::Graph& graph, bool enabled,
                        sdk::BlobReader* blob) {
  return sdk::fuse_nodes<Layer>(graph, [&](Node head, const sdk::NodeSet& taken) {
    const auto rules = enabled ? epilogue_rules(*kind_of(head), taken) : sdk::EpilogueRules();
    return in_node([&] { return make_layer(driver, head, rules, blob); }, head.name());
  });
}

}  // namespace hexrun::fpga
