#include "xpu/compiler/resnet50.hpp"

#include <set>
#include <utility>

#include "xpu/compiler/weights.hpp"

namespace hexrun::xpu {
namespace {

constexpr const char* kPlain = "__xpu__resnet50";
constexpr const char* kVariantD = "__xpu__resnet50_d";

/// The layers of a backbone. Tensor 0 is its input, and layer i makes tensor i + 1. The
/// convolutions are in the order of the operator's lists of filters. See He et al., "Deep Residual
/// Learning for Image Recognition", 2016, and for variant D, Tong He et al., "Bag of Tricks for
/// Image Classification with Convolutional Neural Networks", 2019.
class Backbone {
 public:
  explicit Backbone(bool variant_d) : variant_d_(variant_d) {
    TensorId x = convolve(0, {variant_d ? 32 : 64, 3}, variant_d ? 3 : 7, 2);
    if (variant_d) {
      x = convolve(convolve(x, {32, 32}, 3, 1), {64, 32}, 3, 1);
    }
    x = slide(Layer::kMaxPool, x, 3, 2);
    int64_t channels = 64;
    int64_t width = 64;
    for (const int blocks : {3, 4, 6, 3}) {
      for (int index = 0; index < blocks; ++index) {
        x = block(x, {width, std::exchange(channels, 4 * width)}, index == 0);
      }
      width *= 2;
    }
    slide(Layer::kGlobalPool, x, 1, 1);
  }

  std::vector<Layer> layers;

 private:
  struct Channels {
    int64_t outputs;
    int64_t inputs;
  };

  TensorId slide(Layer::Kind kind, TensorId x, int64_t size, int64_t stride) {
    const WindowAxis axis{size, stride, 1, (size - 1) / 2, (size - 1) / 2};
    layers.push_back({.kind = kind, .input = x, .output = layers.size() + 1, .y = axis, .x = axis});
    return layers.size();
  }

  TensorId convolve(TensorId x, Channels channels, int64_t size, int64_t stride) {
    slide(Layer::kConv, x, size, stride);
    layers.back().filters.push_back({Shape{channels.outputs, channels.inputs, size, size}});
    layers.back().activation = {XdnnActivation::kRelu};
    return layers.size();
  }

  /// A bottleneck block. Its last convolution, which is the shortcut's if the block projects, adds
  /// the other path as its residual.
  TensorId block(TensorId x, Channels channels, bool projects) {
    const int64_t width = channels.outputs;
    const int64_t stride = projects && width > 64 ? 2 : 1;
    const TensorId middle = convolve(convolve(x, channels, 1, 1), {width, width}, 3, stride);
    const TensorId main = convolve(middle, {4 * width, width}, 1, 1);
    if (projects) {
      layers.back().activation = {};
      const bool pools = variant_d_ && stride > 1;
      if (pools) {
        x = slide(Layer::kAveragePool, x, 2, 2);
        layers.back().ceil_mode = true;
      }
      convolve(x, {4 * width, channels.inputs}, 1, pools ? 1 : stride);
    }
    layers.back().residual = projects ? main : x;
    return layers.size();
  }

  bool variant_d_;
};

/// A Paddle operator names its operands by slots, and the attribute `@inputs` has each one's slot.
std::vector<Value> slot_of(Node node, std::string_view slot) {
  std::vector<Value> values;
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    if (node.strings("@inputs")[i] == slot) {
      values.push_back(node.input(i));
    }
  }
  return values;
}

auto geometry_of(const Layer& layer) {
  const auto of = [](const WindowAxis& axis) {
    return std::tuple(axis.size, axis.stride, axis.dilation, axis.before, axis.after);
  };
  return std::tuple(layer.kind, of(layer.y), of(layer.x), layer.groups, layer.ceil_mode,
                    layer.pads.get(), layer.filters.empty() ? Shape() : layer.filters[0].shape);
}

/// Compares the layers before `end` with a backbone, by walking back through both together.
class BackboneMatch {
 public:
  BackboneMatch(const Backbone& network, const std::map<TensorId, const Layer*>& producers,
                const Layer& end)
      : pattern_(network.layers), producers_(producers), found_(pattern_.size() + 1) {
    holds = same_tensor(pattern_.size(), end.output) && is_closed(end);
  }

  bool holds = false;
  std::set<const Layer*> layers;

 private:
  const Layer* producer_of(std::optional<TensorId> tensor) const {
    return tensor && producers_.contains(*tensor) ? producers_.at(*tensor) : nullptr;
  }

  bool same_tensor(TensorId wanted, TensorId given) {
    if (found_[wanted]) {
      return found_[wanted] == given;
    }
    found_[wanted] = given;
    if (wanted == 0) {
      return true;
    }
    const Layer& pattern = pattern_[wanted - 1];
    const Layer* layer = producer_of(given);
    if (layer == nullptr || layer->activation.kind != pattern.activation.kind ||
        layer->residual.has_value() != pattern.residual.has_value()) {
      return false;
    }
    const auto before = std::pair(found_, layers);
    if (same_window(pattern, *layer) &&
        (!pattern.residual || same_tensor(*pattern.residual, *layer->residual))) {
      return true;
    }
    // Where both paths of a block end in a convolution, either may have taken in their sum.
    const Layer* other_path = producer_of(layer->residual);
    if (other_path == nullptr || other_path->residual ||
        other_path->activation.kind != XdnnActivation::kLinear ||
        pattern_[*pattern.residual - 1].residual) {
      return false;
    }
    std::tie(found_, layers) = before;
    return same_window(pattern, *other_path) &&
           same_window(pattern_[*pattern.residual - 1], *layer);
  }

  bool same_window(const Layer& pattern, const Layer& layer) {
    layers.insert(&layer);
    return geometry_of(layer) == geometry_of(pattern) && same_tensor(pattern.input, layer.input);
  }

  /// Returns whether nothing outside the matched layers reads any of their tensors but the last.
  bool is_closed(const Layer& end) const {
    std::set<const hxr_node*> nodes;
    for (const Layer* layer : layers) {
      nodes.insert(layer->nodes.begin(), layer->nodes.end());
    }
    return std::ranges::all_of(nodes, [&](Node node) {
      const auto is_inside = [&](const hxr_node* user) { return nodes.contains(user); };
      return node.output().id() == end.output ||
             (!node.output().is_output() && std::ranges::all_of(node.output().users(), is_inside));
    });
  }

  const std::vector<Layer>& pattern_;
  const std::map<TensorId, const Layer*>& producers_;
  std::vector<std::optional<TensorId>> found_;
};

}  // namespace

bool is_backbone(std::string_view op) { return op == kPlain || op == kVariantD; }

// A filter that is declared fp32 holds its int16 values in the first half of its bytes.
Unit backbone_of(Engine& engine, Node node, TensorId& next_id) {
  Unit unit{node.op() == kPlain ? kPlain : kVariantD,
            Backbone(node.op() == kVariantD).layers,
            {node.get()}};
  const std::vector<Value> filters = slot_of(node, "Filter");
  const std::vector<Value> biases = slot_of(node, "Bias");
  const std::vector<Value> maxima = slot_of(node, "MaxFilter");
  const auto place = [&](TensorId& tensor) {
    tensor = tensor == 0 ? slot_of(node, "Input")[0].id() : next_id + tensor - 1;
  };
  size_t index = 0;
  for (Layer& layer : unit.layers) {
    place(layer.input);
    place(layer.output);
    if (layer.residual) {
      place(*layer.residual);
    }
    for (Filter& filter : layer.filters) {
      filter = upload_filter(engine, filter.shape,
                             static_cast<const int16_t*>(filters[index].load().data),
                             std::ranges::max(maxima[index].load().elements<const float>()),
                             static_cast<const float*>(biases[index].load().data));
      ++index;
    }
  }
  unit.layers.back().output = node.output().id();
  next_id += unit.layers.size();
  return unit;
}

void join_backbones(std::vector<Unit>& units) {
  static const std::array networks{std::pair(kPlain, Backbone(false)),
                                   std::pair(kVariantD, Backbone(true))};
  std::map<TensorId, const Layer*> producers;
  std::map<const Layer*, Unit*> owners;
  std::vector<Unit> backbones(units.size());
  for (size_t place = 0; place < units.size(); ++place) {
    const Layer& layer = units[place].layers.back();
    if (units[place].layers.size() > 1) {
      continue;
    }
    producers[layer.output] = &layer;
    for (const auto& [name, network] : networks) {
      if (const BackboneMatch match(network, producers, layer); match.holds) {
        backbones[place].name = name;
        for (const Layer* inside : match.layers) {
          owners[inside] = &backbones[place];
        }
      }
    }
  }
  std::vector<Unit> joined;
  for (size_t place = 0; place < units.size(); ++place) {
    const auto owner = owners.find(&units[place].layers.back());
    if (owner == owners.end()) {
      joined.push_back(std::move(units[place]));
      continue;
    }
    Unit& backbone = *owner->second;
    backbone.layers.push_back(units[place].layers.back());
    std::ranges::copy(units[place].nodes, std::back_inserter(backbone.nodes));
    if (&backbone == &backbones[place]) {
      joined.push_back(std::move(backbone));
    }
  }
  units = std::move(joined);
}

}  // namespace hexrun::xpu
