#include "fpga/compiler/planner.hpp"

#include "fpga/compiler/representations.hpp"
#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

/// Visits the layers in order, and keeps the representations that each value has so far.
class Planner {
 public:
  Planner(const sdk::Graph& graph, const Constants& constants, sdk::Shapes shapes)
      : graph_(graph), constants_(constants), shapes_(shapes) {
    for (size_t index = 0; const Value input : graph.inputs) {
      input_indices_.emplace(input.id(), index++);
    }
  }

  void add(const Layer& layer) {
    Tensor result = result_of(layer);
    result.shape = shapes_[layer.output()].copy_shape();
    keep(layer.output(), std::move(result));
  }

  Plan close() {
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      representations_.write(tensor(graph_.outputs[i]), {Place::kOutput, i},
                             graph_.outputs[i].dtype());
    }
    plan_.close();
    return std::move(plan_);
  }

 private:
  Tensor& keep(Value value, Tensor made) {
    if (const auto range = calibrated(value); range && made.floats && !made.quantization) {
      made.set_static_quantization(*range);
    }
    return tensors_[value.id()] = std::move(made);
  }

  Tensor& tensor(Value value) {
    if (tensors_.contains(value.id())) {
      return tensors_.at(value.id());
    }
    const Place place = value.is_constant()
                            ? Place{Place::kConstant, 0, constants_.at(value.id()).data()}
                            : Place{Place::kInput, input_indices_.at(value.id())};
    return keep(value, representations_.read(place, shapes_[value]));
  }

  Tensor result_of(const Layer& layer) {
    Tensor& input = tensor(layer.input());
    switch (layer.kind) {
      case LayerKind::kReshape:
        return input;
      case LayerKind::kDequantize:
        return dequantized(layer, input);
      case LayerKind::kQuantize:
        return quantized(layer, input);
      case LayerKind::kAdd:
      case LayerKind::kClamp: {
        const std::optional<Tensor> copied = copy_on_device(layer, input);
        return copied ? *copied : add_and_clamp_on_host(layer, input, layer.nodes);
      }
      default:
        if (QuantizationOperands(layer.head()).scale) {
          Tensor real = dequantized(layer, input);
          return run_on_engine(layer, real);
        }
        return run_on_engine(layer, input);
    }
  }

  /// Dequantising moves no data: it only attaches a scale and a zero point to the integers.
  Tensor dequantized(const Layer& layer, const Tensor& integers) {
    Tensor real{.shape = integers.shape, .int8 = integers.int8};
    if (layer.constant_quantization) {
      real.set_static_quantization(*layer.constant_quantization);
      return real;
    }
    const QuantizationOperands operands(layer.head());
    const Place scale = representations_.floats(tensor(operands.scale));
    const Place zero = representations_.dense_int8(tensor(operands.zero));
    const auto quantization = std::make_shared<Quantization>();
    const auto work = [=](const Plan::RunContext& run) {
      *quantization = {*run.at<float>(scale), *run.at<int8_t>(zero)};
    };
    plan_.add({.name = "host: read scale", .places = {scale, zero}, .work = work});
    real.quantization = quantization;
    return real;
  }

  /// The cheapest way is chosen: none if the input already has that scale, or else a copy on the
  /// engine, or else a pass on the host.
  Tensor quantized(const Layer& layer, Tensor& input) {
    if (input.is_static && *input.quantization == *layer.constant_quantization) {
      if (!input.int8) {
        representations_.dense_int8(input);
      }
      return {.int8 = input.int8};
    }
    if (const std::optional<Tensor> copied = copy_on_device(layer, input)) {
      return {.int8 = copied->int8};
    }
    Tensor rescaled{.shape = input.shape, .floats = representations_.floats(input)};
    rescaled.set_static_quantization(*layer.constant_quantization);
    representations_.dense_int8(rescaled);
    return {.int8 = rescaled.int8};
  }

  /// Returns nothing if the engine cannot finish the layer, so that the host must.
  std::optional<Requantization> requantization_of(const Workload& workload, const Tensor& input) {
    const Layer& layer = *workload.layer;
    if (!layer.output_quantization || !input.is_static) {
      return std::nullopt;
    }
    Requantization wanted{*layer.output_quantization};
    if (layer.residual) {
      const Tensor& residual = tensor(layer.residual);
      const Value first = layer.head().output();
      const Shape own = has_window(layer.kind) ? shapes_[first].copy_shape() : input.shape;
      if (!residual.is_static || residual.shape != own) {
        return std::nullopt;
      }
      wanted.residual = *residual.quantization;
    }
    return workload.can_requantize(wanted) ? std::optional(wanted) : std::nullopt;
  }

  /// Adds a workload whose input is already on the device, and returns its output's buffer.
  size_t submit(Workload& workload) {
    if (workload.requantization && workload.layer->residual) {
      workload.residual_buffer =
          representations_.blocked(tensor(workload.layer->residual), workload.output_layout);
    }
    workload.output_buffer = plan_.add_buffer(workload.output_lines());
    plan_.add(workload);
    return workload.output_buffer;
  }

  Tensor requantized_result(Workload& workload) {
    Tensor result{.int8 = std::make_shared<Tensor::Int8>()};
    result.int8->blocked.push_back({workload.output_layout, submit(workload)});
    result.set_static_quantization(workload.requantization->output);
    return result;
  }

  /// Runs a layer with no window as a copy on the engine, if its input is there and its scales
  /// suit.
  std::optional<Tensor> copy_on_device(const Layer& layer, const Tensor& input) {
    if (!input.is_on_device()) {
      return std::nullopt;
    }
    const auto [layout, buffer] = input.int8->blocked.front();
    Workload workload(layer, layout);
    workload.input_buffer = buffer;
    workload.input_quantization = input.quantization;
    workload.requantization = requantization_of(workload, input);
    return workload.requantization ? std::optional(requantized_result(workload)) : std::nullopt;
  }

  /// Runs a layer that has a window. If the engine cannot requantise its sums, the host finishes
  /// it.
  Tensor run_on_engine(const Layer& layer, Tensor& input) {
    const Node head = layer.head();
    const auto sliding = base::as<base::SlidingWindow>(head);
    const Shape pads = sliding ? shapes_[sliding->pads()].to_vector<int64_t>() : Shape();
    const Shape shape = shapes_[head.output()].copy_shape();
    Workload workload(layer, input.shape, shape, pads);
    Tensor& integers = input.quantization ? input
                                          : representations_.dynamically_quantized(
                                                input, workload.input_layout.outer);
    workload.input_quantization = integers.quantization;
    workload.measured = integers.per_sample;
    workload.input_buffer = layer.uses_im2col
                                ? representations_.blocked_im2col(
                                      integers, workload,
                                      {window_of(head, pads), input.shape[1],
                                       Grid::of_images(input.shape), Grid::of_images(shape)})
                                : representations_.blocked(integers, workload.input_layout);
    workload.requantization = requantization_of(workload, input);
    if (workload.requantization) {
      return requantized_result(workload);
    }
    const size_t buffer = submit(workload);
    const Place floats = plan_.add_scratch(count_bytes(HXR_F32, shape));
    const auto work = [=](const Plan::RunContext& run) {
      const int8_t* sums =
          run.driver.read(run.offset(buffer), workload.output_lines() * kLineBytes);
      dequantize_sums(sums, workload, run.at<float>(floats));
    };
    plan_.add({"host: dequantize sums", {floats}, buffer, work});
    Tensor result{.shape = shape, .floats = floats};
    return layer.residual || layer.clamp != Clamp() ? add_and_clamp_on_host(layer, result, {})
                                                    : result;
  }

  Tensor add_and_clamp_on_host(const Layer& layer, Tensor& input,
                               std::span<const hxr_node* const> nodes) {
    const Shape shape = shapes_[layer.output()].copy_shape();
    Tensor& term = layer.residual ? tensor(layer.residual) : input;
    const std::vector places{representations_.floats(input), representations_.floats(term),
                             plan_.add_scratch(count_bytes(HXR_F32, shape))};
    const auto work = [=, &layer, first = input.shape,
                       second = term.shape](const Plan::RunContext& run) {
      const TensorView residual(HXR_F32, second, run.address(places[1]));
      add_and_clamp({HXR_F32, first, run.address(places[0])}, layer.residual ? &residual : nullptr,
                    layer.clamp, {HXR_F32, shape, run.address(places[2])});
    };
    plan_.add({.name = "host: add and clamp", .places = places, .work = work, .nodes = nodes});
    return {.floats = places[2]};
  }

  const sdk::Graph& graph_;
  const Constants& constants_;
  sdk::Shapes shapes_;
  Plan plan_;
  Representations representations_{plan_};

  // These two are keyed by value id.
  std::map<size_t, size_t> input_indices_;
  std::map<size_t, Tensor> tensors_;
};

}  // namespace

Constants constants_of(std::span<const Layer> layers) {
  Constants constants;
  for (const Layer& layer : layers) {
    const QuantizationOperands operands(layer.head());
    std::vector read{layer.input(), layer.residual};
    if (!layer.constant_quantization) {
      read.insert(read.end(), {operands.scale, operands.zero});
    }
    for (const Value value : read) {
      if (value && value.is_constant()) {
        const sdk::Constant loaded = value.load();
        const auto* bytes = static_cast<const int8_t*>(loaded.data);
        constants[value.id()].assign(bytes, bytes + loaded.bytes());
      }
    }
  }
  return constants;
}

Plan make_plan(const sdk::Graph& graph, std::span<const Layer> layers, const Constants& constants,
               sdk::Shapes shapes) {
  Planner planner(graph, constants, shapes);
  std::ranges::for_each(layers, [&](const Layer& layer) { planner.add(layer); });
  return planner.close();
}

}  // namespace hexrun::fpga
