#include "xpu/compiler/resnet50.hpp"

#include <set>
#include <utility>

namespace hexrun::xpu {
namespace {

constexpr const char* kPlain = "__xpu__resnet50";
constexpr const char* kVariantD = "__xpu__resnet50_d";

/// Layer i makes tensor i + 1, from the input, 0. The convolutions are in the order of the lists.
class Network {
 public:
  explicit Network(bool variant_d) : variant_d_(variant_d) {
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
    int64_t made;
    int64_t read;
  };

  TensorId slide(Layer::Kind kind, TensorId x, int64_t size, int64_t stride) {
    const WindowAxis axis{size, stride, 1, (size - 1) / 2, (size - 1) / 2};
    layers.push_back({.kind = kind, .input = x, .output = layers.size() + 1, .y = axis, .x = axis});
    return layers.size();
  }

  TensorId convolve(TensorId x, Channels channels, int64_t size, int64_t stride) {
    slide(Layer::kConvolution, x, size, stride);
    layers.back().filters.push_back({Shape{channels.made, channels.read, size, size}});
    layers.back().activation = {Activation::kRelu};
    return layers.size();
  }

  /// The last convolution, which is the shortcut's if there is one, adds the other path.
  TensorId block(TensorId x, Channels channels, bool projects) {
    const int64_t width = channels.made;
    const int64_t stride = projects && width > 64 ? 2 : 1;
    const TensorId middle = convolve(convolve(x, channels, 1, 1), {width, width}, 3, stride);
    const TensorId main = convolve(middle, {4 * width, width}, 1, 1);
    if (projects) {
      layers.back().activation = {};
      const bool pools = variant_d_ && stride > 1;
      if (pools) {
        x = slide(Layer::kAveragePool, x, 2, 2);
        layers.back().rounds_up = true;
      }
      convolve(x, {4 * width, channels.read}, 1, pools ? 1 : stride);
    }
    layers.back().other = projects ? main : x;
    return layers.size();
  }

  bool variant_d_;
};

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
  return std::tuple(layer.kind, of(layer.y), of(layer.x), layer.groups, layer.rounds_up,
                    layer.pads.get(), layer.filters.empty() ? Shape() : layer.filters[0].shape);
}

/// Walks back from a trunk's end.
class Match {
 public:
  Match(const Network& network, const std::map<TensorId, const Layer*>& makers, const Layer& end)
      : pattern_(network.layers), makers_(makers), found_(pattern_.size() + 1) {
    holds = same_tensor(pattern_.size(), end.output) && is_closed(end);
  }

  bool holds = false;
  std::set<const Layer*> layers;

 private:
  const Layer* maker_of(std::optional<TensorId> tensor) const {
    return tensor && makers_.contains(*tensor) ? makers_.at(*tensor) : nullptr;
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
    const Layer* layer = maker_of(given);
    if (layer == nullptr || layer->activation.kind != pattern.activation.kind ||
        layer->other.has_value() != pattern.other.has_value()) {
      return false;
    }
    const auto before = std::pair(found_, layers);
    if (same_window(pattern, *layer) &&
        (!pattern.other || same_tensor(*pattern.other, *layer->other))) {
      return true;
    }
    // Where both paths of a block end in a convolution, either may have taken in their sum.
    const Layer* rival = maker_of(layer->other);
    if (rival == nullptr || rival->other || rival->activation.kind != Activation::kLinear ||
        pattern_[*pattern.other - 1].other) {
      return false;
    }
    std::tie(found_, layers) = before;
    return same_window(pattern, *rival) && same_window(pattern_[*pattern.other - 1], *layer);
  }

  bool same_window(const Layer& pattern, const Layer& layer) {
    layers.insert(&layer);
    return geometry_of(layer) == geometry_of(pattern) && same_tensor(pattern.input, layer.input);
  }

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
  const std::map<TensorId, const Layer*>& makers_;
  std::vector<std::optional<TensorId>> found_;
};

}  // namespace

bool is_trunk(std::string_view op) { return op == kPlain || op == kVariantD; }

// A filter that is declared fp32 holds its int16 values in the first half of its bytes.
Unit trunk_of(Engine& engine, Node node, TensorId& next_id) {
  Unit unit{node.op() == kPlain ? kPlain : kVariantD,
            Network(node.op() == kVariantD).layers,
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
    if (layer.other) {
      place(*layer.other);
    }
    for (Filter& filter : layer.filters) {
      filter = Filter::upload(engine, filter.shape,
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

void join_trunks(std::vector<Unit>& units) {
  static const std::array networks{std::pair(kPlain, Network(false)),
                                   std::pair(kVariantD, Network(true))};
  std::map<TensorId, const Layer*> makers;
  std::map<const Layer*, Unit*> owners;
  std::vector<Unit> trunks(units.size());
  for (size_t place = 0; place < units.size(); ++place) {
    const Layer& layer = units[place].layers.back();
    if (units[place].layers.size() > 1) {
      continue;
    }
    makers[layer.output] = &layer;
    for (const auto& [name, network] : networks) {
      if (const Match match(network, makers, layer); match.holds) {
        trunks[place].name = name;
        for (const Layer* inside : match.layers) {
          owners[inside] = &trunks[place];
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
    Unit& trunk = *owner->second;
    trunk.layers.push_back(units[place].layers.back());
    std::ranges::copy(units[place].nodes, std::back_inserter(trunk.nodes));
    if (&trunk == &trunks[place]) {
      joined.push_back(std::move(trunk));
    }
  }
  units = std::move(joined);
}

}  // namespace hexrun::xpu
