// Layers: nodes as a library of network kernels wants them, with their operands decoded, their
// epilogues fused and their quantisations at hand. A backend states its `LayerRules`, and from
// those come its `knows`, its `supports` and its fusion. `layer_plan.hpp` goes on from there.
#pragma once

#include "hexrun/base/int8.hpp"
#include "hexrun/sdk/epilogue.hpp"
#include "hexrun/sdk/fusion.hpp"

namespace hexrun::sdk {

struct LayerRules {
  /// Any of kConv, kMatMul, kMaxPool, kAveragePool, kAdd, kSub, kMul, kMax, kMin and kSoftmax. A
  /// mean over all spatial axes counts as an average pooling. Reshapes, transposes and
  /// concatenations are always taken, since they are only views and copies.
  std::vector<base::OpKind> ops;

  /// Each is taken alone, and on floats is fused after a convolution, a matmul or a sum.
  std::vector<base::ActivationKind> activations;

  /// HXR_F32; HXR_F16, with HXR_DEVICE_F16_BORDERS; or HXR_I8, with HXR_DEVICE_INT8_BORDERS, which
  /// stands for both i8 and u8.
  hxr_dtype dtype = HXR_F32;

  bool fuses_residual = false;  ///< Into a convolution or a matmul of floats.
  bool needs_fixed_shapes = false;

  bool knows(std::string_view domain, const hxr_op& op) const;
};

/// y = activation(op(x, weights) + bias + other), or for a binary operator activation(x op other).
/// What a layer lacks is null or empty.
struct Layer {
  struct Activation {
    base::ActivationKind kind;
    float alpha;  ///< `base::Activation` describes these two.
    float beta;
  };

  /// For a layer on 8-bit integers. Its bias is still real.
  struct Grids {
    Quantization x;
    Quantization other;
    Quantization y;
    std::vector<float> weight_scales;  ///< For each output channel.
    std::vector<int32_t> weight_zeros;
    int32_t least = 0;  ///< The output's bounds, which include any ReLU or clamp.
    int32_t greatest = 0;
  };

  /// Throws HXR_ERROR_UNSUPPORTED, with the reason, unless the rules take the node.
  Layer(Node node, const LayerRules& rules);

  bool is_linear() const { return op == base::OpKind::kConv || op == base::OpKind::kMatMul; }
  bool is_pool() const { return op == base::OpKind::kMaxPool || op == base::OpKind::kAveragePool; }
  bool is_binary() const { return op >= base::OpKind::kAdd && op <= base::OpKind::kMin; }

  /// Such a layer has no kernel.
  bool only_moves() const { return op >= base::OpKind::kReshape && op <= base::OpKind::kConcat; }

  base::OpKind op;
  std::vector<const hxr_node*> nodes;  ///< The head, and then those that are fused.
  Value x;
  Value other;
  Value y;
  Value weights;  ///< A constant: [outputs, inputs / groups, taps...], or [K, N] for a matmul.
  Value bias;     ///< A constant with one element for each output channel.
  int64_t groups = 1;
  base::Window window;  ///< A global pooling has none. `Step::window` is always complete.
  bool counts_pads = false;
  int64_t axis = 0;  ///< Of a softmax or a concatenation.
  std::optional<Activation> activation;
  std::optional<Grids> grids;

 private:
  void decode(Node node);
  void decode_window(const base::SlidingWindow& sliding);
  void decode_grids(const base::Int8& node);
  void check(Node node, const LayerRules& rules) const;
};

/// The partition's layers, in an order in which they can run.
std::vector<Layer> fuse_layers(const Graph& graph, const LayerRules& rules, bool fuses = true);

// Implementation ---------------------------------------------------------------------------------

namespace detail {

inline Layer::Activation decode_activation(Node node) {
  const base::Activation op(node);
  return {op.kind(), static_cast<float>(op.alpha()), static_cast<float>(op.beta())};
}

inline bool has(const auto& list, auto entry) { return std::ranges::count(list, entry) > 0; }

}  // namespace detail

inline bool LayerRules::knows(std::string_view domain, const hxr_op& op) const {
  using enum base::OpKind;
  const base::OpKind kind = base::op_kind("base", op.name);
  if ((kind >= kReshape && kind <= kTranspose) || kind == kConcat) {
    return domain == "base" || (domain == base::kInt8Domain && dtype == HXR_I8);
  }
  if (domain != (dtype == HXR_I8 ? base::kInt8Domain : "base")) {
    return false;
  }
  const std::optional<base::ActivationKind> activation = base::activation_kind(op.name);
  return activation ? detail::has(activations, *activation)
                    : detail::has(ops, kind == kReduceMean ? kAveragePool : kind);
}

inline Layer::Layer(Node node, const LayerRules& rules)
    : nodes{node.get()}, x(node.input(0)), y(node.output()) {
  supported_if(rules.knows(node.get()->domain, *node.get()->definition), "it has no ", node.op());
  if (const auto quantized = base::as<base::Int8>(node)) {
    decode(quantized->as_base());
    decode_grids(*quantized);
  } else {
    decode(node);
  }
  check(node, rules);
}

inline void Layer::decode(Node node) {
  op = base::op_kind(node);
  if (const auto linear = base::as<base::Linear>(node)) {
    weights = linear->weights();
    bias = linear->bias();
    supported_if(
        weights.is_constant() && weights.type().size() > 0 && (!bias || bias.is_constant()),
        "it needs constant weights");
    supported_if(op == base::OpKind::kConv || weights.rank() == 2,
                 "it multiplies only by a matrix");
    groups = op == base::OpKind::kConv ? base::Conv(node).groups() : 1;
  } else if (const auto mean = base::as<base::Reduce>(node)) {
    const auto is_spatial = [](int64_t one) { return one >= 2; };
    supported_if(x.rank() > 2 && std::ranges::count_if(mean->axes(), is_spatial) == x.rank() - 2 &&
                     std::ssize(mean->axes()) == x.rank() - 2,
                 "it takes a mean only over all spatial axes");
    op = base::OpKind::kAveragePool;
  } else if (base::Activation::matches(node)) {
    activation = detail::decode_activation(node);
  } else if (is_binary()) {
    other = node.input(1);
  } else if (op == base::OpKind::kSoftmax || op == base::OpKind::kConcat) {
    axis = node.integer("axis");
  }
  if (const auto sliding = base::as<base::SlidingWindow>(node)) {
    decode_window(*sliding);
  }
}

inline void Layer::decode_window(const base::SlidingWindow& sliding) {
  supported_if(sliding.pads().is_constant(), "it needs constant pads");
  window = sliding.window(sliding.pads().load().to_vector<int64_t>());
  if (const auto pool = base::as<base::Pool>(sliding)) {
    counts_pads = pool->count_pads();
    const auto always_meets_input = [](const base::WindowAxis& one) {
      return one.dilation == 1 && one.before < one.size && one.after < one.size;
    };
    supported_if(!pool->keep_partial() && !(pool->ceil_mode() && counts_pads) &&
                     std::ranges::all_of(window, always_meets_input),
                 "it pools only with plain windows");
  }
}

inline void Layer::decode_grids(const base::Int8& node) {
  bias = node.bias();
  Grids& own = grids.emplace(Grids{.x = node.input_quantization(0),
                                   .other = node.input_quantization(node.num_data() - 1),
                                   .y = node.output_quantization()});
  if (is_linear()) {
    own.weight_scales.assign(node.weight_scales().begin(), node.weight_scales().end());
    own.weight_zeros.assign(node.weight_zeros().begin(), node.weight_zeros().end());
  }
  base::ClampBounds bounds = node.bounds();
  if (const auto head = base::as<base::Activation>(node.as_base())) {
    supported_if(bounds == base::ClampBounds(), "it applies one activation at a time");
    bounds = head->clamp_bounds().value_or(bounds);
  }
  const auto on_grid = [&](double real) -> int32_t {
    const auto narrow = static_cast<float>(real);
    return y.dtype() == HXR_I8 ? int32_t{own.y.quantize<int8_t>(narrow)}
                               : own.y.quantize<uint8_t>(narrow);
  };
  own.greatest = on_grid(bounds.max);
  own.least = std::min(on_grid(bounds.min), own.greatest);
  for (size_t i = 0; op == base::OpKind::kConcat && i < node.num_data(); ++i) {
    supported_if(node.input_quantization(i) == own.y && node.input(i).dtype() == y.dtype() &&
                     bounds == base::ClampBounds(),
                 "it joins only tensors that lie on one grid");
  }
}

inline void Layer::check(Node node, const LayerRules& rules) const {
  const bool is_own_type =
      rules.dtype == HXR_I8 ? x.dtype() == HXR_I8 || x.dtype() == HXR_U8 : x.dtype() == rules.dtype;
  supported_if(is_own_type, "it computes on ", name_of(rules.dtype), ", not on ",
               name_of(x.dtype()));
  for (const Value input : node.inputs()) {
    supported_if(
        !rules.needs_fixed_shapes || !input || (input.type().has_shape() && y.type().has_shape()),
        "it needs fixed shapes, and the node turns ", x.type(), " into ", y.type());
  }
}

inline std::vector<Layer> fuse_layers(const Graph& graph, const LayerRules& rules, bool fuses) {
  return fuse_nodes<Layer>(graph, [&](Node head, const NodeSet& taken) {
    Layer layer(head, rules);
    if (!fuses || layer.grids || !(layer.is_linear() || layer.op == base::OpKind::kAdd)) {
      return layer;
    }
    const auto fits_result = [&](Value residual, Value result) {
      return rules.fuses_residual && layer.is_linear() && residual.rank() == result.rank() &&
             std::ranges::equal(residual.shape(), result.shape());
    };
    const auto is_own = [&](Node node) {
      const std::optional<base::ActivationKind> kind = base::activation_kind(node);
      return kind && detail::has(rules.activations, *kind);
    };
    const Epilogue found = match_epilogue(
        head,
        {.bias = true, .residual = fits_result, .activation = is_own, .is_taken = [&](Node node) {
           return taken.contains(node.get());
         }});
    layer.nodes = found.nodes;
    layer.y = found.output();
    layer.bias = found.bias ? found.bias : layer.bias;
    layer.other = found.residual ? found.residual : layer.other;
    if (found.activation) {
      layer.activation = detail::decode_activation(found.activation);
    }
    return layer;
  });
}

}  // namespace hexrun::sdk
