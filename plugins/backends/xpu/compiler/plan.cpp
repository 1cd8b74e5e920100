#include "xpu/compiler/plan.hpp"

#include <utility>

#include "hexrun/sdk/arena.hpp"
#include "xpu/compiler/weaving.hpp"

namespace hexrun::xpu {

class Plan::Planner {
 public:
  Planner(Plan& plan, const sdk::Graph& graph, const Constants& constants, sdk::Shapes shapes)
      : plan_(plan), graph_(graph), constants_(constants), shapes_(shapes) {
    for (const Node node : graph.nodes) {
      for (const Value input : node.inputs()) {
        if (input && constants.tensors.contains(input.id())) {
          tensors_[input.id()] = {shape_of(input), {constants.tensors.at(input.id()).get()}};
        }
      }
      values_[node.output().id()] = node.output();
    }
    for (const Value input : graph.inputs) {
      tensors_[input.id()] = fresh(input.dtype() == HXR_F32 ? shape_of(input) : Shape{0});
      plan.inputs.push_back(use(tensors_[input.id()]));
    }
  }

  void add(const Layer& layer) {
    const Tensor x = tensors_.at(layer.input);
    const Shape shape = result_shape(layer, x.shape);
    if (layer.kind == Layer::kReshape) {
      tensors_[layer.output] = {shape, x.place, x.handle, x.max, x.samples};
      return;
    }
    Tensor& y = tensors_[layer.output] = fresh(shape);
    if (count_elements(shape) == 0) {
      return;
    }
    // clang-format off
    switch (layer.kind) {
      case Layer::kConvolution: return add_convolution(layer, x, y);
      case Layer::kTransposed:  return add_transposed(layer, x, y);
      case Layer::kDense:       return add_dense(layer, x, y);
      case Layer::kAdd:         return add_sum(x, tensors_.at(*layer.other), y);
      case Layer::kActivation:  return add_activation(layer.activation, x, y);
      case Layer::kSoftmax:     return add_softmax(layer.axis, x, y);
      default:                  return add_pool(layer, x, y);
    }
    // clang-format on
  }

  void finish() {
    for (const Value output : graph_.outputs) {
      plan_.outputs.push_back(use(tensors_.at(output.id())));
    }
    const size_t maxima = plan_.max_floats * sizeof(float);
    plan_.arena_bytes = maxima + arena_.plan();
    for (size_t handle = 0; handle < plan_.offsets_.size(); ++handle) {
      plan_.offsets_[handle] = maxima + arena_.offset(handle);
    }
  }

 private:
  struct Tensor {
    Shape shape;
    Place place;
    size_t handle = 0;
    size_t max = 0;       ///< Its first sample's maximum, in floats from the arena's start.
    int64_t samples = 0;  ///< How many maxima it has. There are none unless a product made it.
  };

  using Operands = std::function<Product(std::byte* arena, int64_t sample)>;

  Shape shape_of(Value value) const { return shapes_[value].copy_shape(); }

  Tensor fresh(const Shape& shape) {
    return {
        shape, {nullptr, &plan_.offsets_.emplace_back()}, arena_.add(count_bytes(HXR_F32, shape))};
  }

  /// Keeps the tensor alive for the next step.
  Place use(const Tensor& tensor) {
    if (tensor.place.constant == nullptr) {
      arena_.use(tensor.handle, time_);
    }
    return tensor.place;
  }

  void step(Step work) {
    plan_.steps.back().push_back(std::move(work));
    ++time_;
  }

  Sliding sliding_of(const Layer& layer, const Shape& shape) const {
    Sliding made{shape[0],     shape[1], shape.size() == 4 ? shape[2] : 1,
                 shape.back(), layer.y,  layer.x};
    if (layer.pads) {
      const Dims pads = shapes_[layer.pads].elements<const int64_t>();
      const bool has_rows = pads.size() == 4;
      made.y.before = has_rows ? pads[0] : 0;
      made.y.after = has_rows ? pads[2] : 0;
      made.x.before = pads[has_rows ? 1 : 0];
      made.x.after = pads.back();
    }
    if (layer.kind == Layer::kGlobalPool) {
      made.y.size = made.height;
      made.x.size = made.width;
    }
    return made;
  }

  /// The host knows all but those inside a trunk.
  Shape result_shape(const Layer& layer, const Shape& input) const {
    if (values_.contains(layer.output)) {
      return shape_of(values_.at(layer.output));
    }
    return {input[0], layer.filters.empty() ? input[1] : layer.filters[0].shape[0],
            layer.y.positions(input[2], layer.rounds_up),
            layer.x.positions(input[3], layer.rounds_up)};
  }

  /// Each sample is a call with a scale of its own. Its maximum is the one that the product before
  /// it reported, if that had the same samples.
  Operands operands_of(const Filter& filter, Activation activation, int64_t samples,
                       const Tensor& x, Tensor& y, const Tensor* branch = nullptr) {
    y.max = std::exchange(plan_.max_floats, plan_.max_floats + samples * kMaxSlots);
    y.samples = samples;
    const Place from = use(x);
    const Place to = use(y);
    const auto added = branch != nullptr ? std::optional(use(*branch)) : std::nullopt;
    const auto x_max = x.samples == samples ? std::optional(x.max) : std::nullopt;
    const int64_t x_size = count_elements(x.shape) / samples;
    const int64_t y_size = count_elements(y.shape) / samples;
    return [=, &filter, y_max = y.max](std::byte* arena, int64_t sample) {
      float* maxima = reinterpret_cast<float*>(arena) + sample * kMaxSlots;
      return Product{.x = from.in(arena) + sample * x_size,
                     .x_max = x_max ? maxima + *x_max : nullptr,
                     .weights = filter.weights,
                     .weights_max = filter.max,
                     .bias = filter.bias,
                     .branch = added ? added->in(arena) + sample * y_size : nullptr,
                     .activation = activation,
                     .y = to.in(arena) + sample * y_size,
                     .y_max = maxima + y_max};
    };
  }

  void convolve(Convolution shape, const Operands& operands) {
    const int64_t images = std::exchange(shape.sliding.count, 1);
    step([=](Engine& engine, std::byte* arena) {
      for (int64_t image = 0; image < images; ++image) {
        sdk::stop_if_cancelled();
        engine.convolve(shape, operands(arena, image));
      }
    });
  }

  void add_convolution(const Layer& layer, const Tensor& x, Tensor& y) {
    const Filter& filter = layer.filters[0];
    const Convolution shape{sliding_of(layer, x.shape), filter.shape[0], layer.groups};
    const Tensor* branch = layer.other ? &tensors_.at(*layer.other) : nullptr;
    const Shape own = layer.nodes.empty() ? y.shape : shape_of(Node(layer.nodes[0]).output());
    if (branch == nullptr || branch->shape == own) {
      convolve(shape, operands_of(filter, layer.activation, x.shape[0], x, y, branch));
      return;
    }
    // At these shapes the sum broadcasts.
    Tensor product = fresh(own);
    const Tensor sum = fresh(y.shape);
    convolve(shape, operands_of(filter, {}, x.shape[0], x, product));
    add_sum(product, *branch, sum);
    add_activation(layer.activation, sum, y);
  }

  /// The vendor has no call that interleaves, so the host puts the phases together.
  void add_transposed(const Layer& layer, const Tensor& x, const Tensor& y) {
    const Weaving weaving(sliding_of(layer, x.shape), y.shape);
    std::vector<Tensor> parts;
    for (const Phase& phase : weaving.phases) {
      const Sliding& sliding = phase.sliding;
      parts.push_back(
          fresh({y.shape[0], y.shape[1], sliding.output_height(), sliding.output_width()}));
      convolve(
          {sliding, y.shape[1], layer.groups},
          operands_of(layer.filters[phase.index], layer.activation, x.shape[0], x, parts.back()));
    }
    std::vector<Place> places(parts.size());
    std::ranges::transform(parts, places.begin(), [&](const Tensor& part) { return use(part); });
    step([=, to = use(y)](Engine& engine, std::byte* arena) {
      std::vector<const float*> from(places.size());
      std::ranges::transform(places, from.begin(), [&](Place place) { return place.in(arena); });
      weaving.run(engine, from, to.in(arena));
    });
  }

  void add_dense(const Layer& layer, const Tensor& x, Tensor& y) {
    const Filter& filter = layer.filters[0];
    const int64_t rows = count_elements(y.shape) / filter.shape[0];
    const Dense shape{1, filter.shape[0], filter.shape[1]};
    const Operands operands = operands_of(filter, layer.activation, rows, x, y);
    step([=](Engine& engine, std::byte* arena) {
      for (int64_t row = 0; row < rows; ++row) {
        sdk::stop_if_cancelled();
        engine.multiply(shape, operands(arena, row));
      }
    });
  }

  /// The device has activations only at the end of products, so x is the branch of a product of 0.
  void add_activation(Activation activation, const Tensor& x, Tensor& y) {
    const int64_t width = x.shape.empty() ? 1 : x.shape.back();
    const Convolution shape{{1, 1, count_elements(x.shape) / width, width}, 1, 1};
    const Operands operands = operands_of(constants_.nothing, activation, 1, x, y, &x);
    convolve(shape, [operands](std::byte* arena, int64_t sample) {
      Product product = operands(arena, sample);
      product.x_max = product.weights_max;  // A true one might be infinite, and make the 0 a NaN.
      return product;
    });
  }

  void add_sum(const Tensor& a, const Tensor& b, const Tensor& y) {
    const auto widened = [rank = std::max<size_t>(y.shape.size(), 1)](Shape shape) {
      shape.insert(shape.begin(), rank - shape.size(), 1);
      return shape;
    };
    step([first = use(a), second = use(b), to = use(y), first_shape = widened(a.shape),
          second_shape = widened(b.shape)](Engine& engine, std::byte* arena) {
      engine.add({first.in(arena), first_shape}, {second.in(arena), second_shape}, to.in(arena));
    });
  }

  void add_softmax(int64_t axis, const Tensor& x, const Tensor& y) {
    step([axis, from = use(x), to = use(y), shape = x.shape](Engine& engine, std::byte* arena) {
      engine.softmax({from.in(arena), shape}, axis, to.in(arena));
    });
  }

  /// The ends are padded by just what the result's extents need, which also rounds up.
  void add_pool(const Layer& layer, const Tensor& x, const Tensor& y) {
    Sliding shape = sliding_of(layer, x.shape);
    const auto fit = [](WindowAxis& axis, int64_t extent, int64_t positions) {
      axis.after = std::max<int64_t>(axis.index(positions - 1, axis.size) - extent, 0);
    };
    if (layer.kind != Layer::kGlobalPool) {
      fit(shape.y, shape.height, y.shape.size() == 4 ? y.shape[2] : 1);
      fit(shape.x, shape.width, y.shape.back());
    }
    step([&layer, shape, from = use(x), to = use(y)](Engine& engine, std::byte* arena) {
      if (layer.kind == Layer::kMaxPool) {
        engine.max_pool(shape, from.in(arena), to.in(arena));
      } else {
        engine.average_pool(shape, layer.counts_pads, from.in(arena), to.in(arena));
      }
    });
  }

  Plan& plan_;
  const sdk::Graph& graph_;
  const Constants& constants_;
  sdk::Shapes shapes_;
  std::map<TensorId, Value> values_;
  std::map<TensorId, Tensor> tensors_;
  sdk::ArenaPlanner arena_;
  size_t time_ = 0;
};

Plan::Plan(const sdk::Graph& graph, const std::vector<Unit>& units, const Constants& constants,
           sdk::Shapes shapes) {
  Planner planner(*this, graph, constants, shapes);
  for (const Unit& unit : units) {
    steps.emplace_back();
    for (const Layer& layer : unit.layers) {
      planner.add(layer);
    }
  }
  planner.finish();
}

}  // namespace hexrun::xpu
