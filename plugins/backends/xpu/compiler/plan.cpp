#include "xpu/compiler/plan.hpp"

#include <utility>

#include "hexrun/sdk/arena.hpp"
#include "xpu/compiler/subpixel.hpp"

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
      tensors_[input.id()] = new_tensor(input.dtype() == HXR_F32 ? shape_of(input) : Shape{0});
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
    Tensor& y = tensors_[layer.output] = new_tensor(shape);
    if (count_elements(shape) == 0) {
      return;
    }
    // clang-format off
    switch (layer.kind) {
      case Layer::kConv: return add_conv(layer, x, y);
      case Layer::kConvTranspose:  return add_conv_transpose(layer, x, y);
      case Layer::kMatMul:       return add_matmul(layer, x, y);
      case Layer::kAdd:         return add_sum(x, tensors_.at(*layer.residual), y);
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
    int64_t samples = 0;  ///< How many maxima it has. There are none unless a GEMM made it.
  };

  using OperandsOfSample = std::function<GemmOperands(std::byte* arena, int64_t sample)>;

  Shape shape_of(Value value) const { return shapes_[value].copy_shape(); }

  Tensor new_tensor(const Shape& shape) {
    return {
        shape, {nullptr, &plan_.offsets_.emplace_back()}, arena_.add(count_bytes(HXR_F32, shape))};
  }

  /// Keeps the tensor alive for the next call, and returns its place.
  Place use(const Tensor& tensor) {
    if (tensor.place.constant == nullptr) {
      arena_.use(tensor.handle, time_);
    }
    return tensor.place;
  }

  void add_call(DeviceCall work) {
    plan_.calls.back().push_back(std::move(work));
    ++time_;
  }

  ImageWindow image_window(const Layer& layer, const Shape& shape) const {
    ImageWindow made{shape[0],     shape[1], shape.size() == 4 ? shape[2] : 1,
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

  /// The host gives the shape of every tensor but those inside a backbone.
  Shape result_shape(const Layer& layer, const Shape& input) const {
    if (values_.contains(layer.output)) {
      return shape_of(values_.at(layer.output));
    }
    return {input[0], layer.filters.empty() ? input[1] : layer.filters[0].shape[0],
            layer.y.positions(input[2], layer.ceil_mode),
            layer.x.positions(input[3], layer.ceil_mode)};
  }

  /// Each sample is a call with a scale of its own. The maximum of its input is the one that the
  /// GEMM before reported, if that had the same samples. Otherwise the device measures it.
  OperandsOfSample operands_of(const Filter& filter, XdnnActivation activation, int64_t samples,
                               const Tensor& x, Tensor& y, const Tensor* residual = nullptr) {
    y.max = std::exchange(plan_.max_floats, plan_.max_floats + samples * kMaxSlots);
    y.samples = samples;
    const Place from = use(x);
    const Place to = use(y);
    const auto added = residual != nullptr ? std::optional(use(*residual)) : std::nullopt;
    const auto x_max = x.samples == samples ? std::optional(x.max) : std::nullopt;
    const int64_t x_size = count_elements(x.shape) / samples;
    const int64_t y_size = count_elements(y.shape) / samples;
    return [=, &filter, y_max = y.max](std::byte* arena, int64_t sample) {
      float* maxima = reinterpret_cast<float*>(arena) + sample * kMaxSlots;
      return GemmOperands{.x = from.in(arena) + sample * x_size,
                          .x_max = x_max ? maxima + *x_max : nullptr,
                          .weights = filter.weights,
                          .weights_max = filter.max,
                          .bias = filter.bias,
                          .residual = added ? added->in(arena) + sample * y_size : nullptr,
                          .activation = activation,
                          .y = to.in(arena) + sample * y_size,
                          .y_max = maxima + y_max};
    };
  }

  void convolve(ConvShape shape, const OperandsOfSample& operands) {
    const int64_t images = std::exchange(shape.window.count, 1);
    add_call([=](Engine& engine, std::byte* arena) {
      for (int64_t image = 0; image < images; ++image) {
        sdk::stop_if_cancelled();
        engine.convolve(shape, operands(arena, image));
      }
    });
  }

  void add_conv(const Layer& layer, const Tensor& x, Tensor& y) {
    const Filter& filter = layer.filters[0];
    const ConvShape shape{image_window(layer, x.shape), filter.shape[0], layer.groups};
    const Tensor* residual = layer.residual ? &tensors_.at(*layer.residual) : nullptr;
    const Shape own = layer.nodes.empty() ? y.shape : shape_of(Node(layer.nodes[0]).output());
    if (residual == nullptr || residual->shape == own) {
      convolve(shape, operands_of(filter, layer.activation, x.shape[0], x, y, residual));
      return;
    }
    // At these shapes the residual broadcasts, so the epilogue is run apart.
    Tensor convolved = new_tensor(own);
    const Tensor sum = new_tensor(y.shape);
    convolve(shape, operands_of(filter, {}, x.shape[0], x, convolved));
    add_sum(convolved, *residual, sum);
    add_activation(layer.activation, sum, y);
  }

  /// The vendor has no call that interleaves, so the host puts the phases together.
  void add_conv_transpose(const Layer& layer, const Tensor& x, const Tensor& y) {
    const SubpixelInterleave interleave(image_window(layer, x.shape), y.shape);
    std::vector<Tensor> parts;
    for (const Phase& phase : interleave.phases) {
      const ImageWindow& window = phase.window;
      parts.push_back(
          new_tensor({y.shape[0], y.shape[1], window.output_height(), window.output_width()}));
      convolve(
          {window, y.shape[1], layer.groups},
          operands_of(layer.filters[phase.index], layer.activation, x.shape[0], x, parts.back()));
    }
    std::vector<Place> places(parts.size());
    std::ranges::transform(parts, places.begin(), [&](const Tensor& part) { return use(part); });
    add_call([=, to = use(y)](Engine& engine, std::byte* arena) {
      std::vector<const float*> from(places.size());
      std::ranges::transform(places, from.begin(), [&](Place place) { return place.in(arena); });
      interleave.run(engine, from, to.in(arena));
    });
  }

  void add_matmul(const Layer& layer, const Tensor& x, Tensor& y) {
    const Filter& filter = layer.filters[0];
    const int64_t rows = count_elements(y.shape) / filter.shape[0];
    const GemmShape shape{1, filter.shape[0], filter.shape[1]};
    const OperandsOfSample operands = operands_of(filter, layer.activation, rows, x, y);
    add_call([=](Engine& engine, std::byte* arena) {
      for (int64_t row = 0; row < rows; ++row) {
        sdk::stop_if_cancelled();
        engine.matmul(shape, operands(arena, row));
      }
    });
  }

  /// The device has activations only in epilogues, so this runs activation(0 * x + x), with x as
  /// the residual of a convolution whose weight is 0.
  void add_activation(XdnnActivation activation, const Tensor& x, Tensor& y) {
    const int64_t width = x.shape.empty() ? 1 : x.shape.back();
    const ConvShape shape{{1, 1, count_elements(x.shape) / width, width}, 1, 1};
    const OperandsOfSample operands = operands_of(constants_.zero_filter, activation, 1, x, y, &x);
    convolve(shape, [operands](std::byte* arena, int64_t sample) {
      GemmOperands gemm = operands(arena, sample);
      gemm.x_max = gemm.weights_max;  // The true maximum may be infinite, and make the 0 a NaN.
      return gemm;
    });
  }

  void add_sum(const Tensor& a, const Tensor& b, const Tensor& y) {
    const auto widened = [rank = std::max<size_t>(y.shape.size(), 1)](Shape shape) {
      shape.insert(shape.begin(), rank - shape.size(), 1);
      return shape;
    };
    add_call([first = use(a), second = use(b), to = use(y), first_shape = widened(a.shape),
              second_shape = widened(b.shape)](Engine& engine, std::byte* arena) {
      engine.add({first.in(arena), first_shape}, {second.in(arena), second_shape}, to.in(arena));
    });
  }

  void add_softmax(int64_t axis, const Tensor& x, const Tensor& y) {
    add_call([axis, from = use(x), to = use(y), shape = x.shape](Engine& engine, std::byte* arena) {
      engine.softmax({from.in(arena), shape}, axis, to.in(arena));
    });
  }

  /// The ends are padded by just what the output's extents need, which also gives ceil mode.
  void add_pool(const Layer& layer, const Tensor& x, const Tensor& y) {
    ImageWindow shape = image_window(layer, x.shape);
    const auto fit = [](WindowAxis& axis, int64_t extent, int64_t positions) {
      axis.after = std::max<int64_t>(axis.index(positions - 1, axis.size) - extent, 0);
    };
    if (layer.kind != Layer::kGlobalPool) {
      fit(shape.y, shape.height, y.shape.size() == 4 ? y.shape[2] : 1);
      fit(shape.x, shape.width, y.shape.back());
    }
    add_call([&layer, shape, from = use(x), to = use(y)](Engine& engine, std::byte* arena) {
      if (layer.kind == Layer::kMaxPool) {
        engine.max_pool(shape, from.in(arena), to.in(arena));
      } else {
        engine.average_pool(shape, layer.count_pads, from.in(arena), to.in(arena));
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
    calls.emplace_back();
    for (const Layer& layer : unit.layers) {
      planner.add(layer);
    }
  }
  planner.finish();
}

}  // namespace hexrun::xpu
