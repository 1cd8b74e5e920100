#include "fpga/compiler/planner.hpp"

#include "fpga/compiler/forms.hpp"
#include "fpga/driver/encoding.hpp"

namespace hexrun::fpga {
namespace {

using Run = Plan::Run;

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
      forms_.write(tensor(graph_.outputs[i]), {Place::kOutput, i}, graph_.outputs[i].dtype());
    }
    plan_.close();
    return std::move(plan_);
  }

 private:
  Tensor& keep(Value value, Tensor made) {
    if (const auto range = calibrated(value); range && made.reals && !made.quantization) {
      made.fix(*range);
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
    return keep(value, forms_.read(place, shapes_[value]));
  }

  Tensor result_of(const Layer& layer) {
    Tensor& input = tensor(layer.head().input(0));
    switch (layer.kind) {
      case Kind::kReshape:
        return input;
      case Kind::kDequantize:
        return dequantized(layer, input);
      case Kind::kQuantize:
        return quantized(layer, input);
      case Kind::kAdd:
      case Kind::kClamp: {
        const std::optional<Tensor> copied = copy_on_device(layer, input);
        return copied ? *copied : finished(layer, input, layer.nodes);
      }
      default:
        if (Operands(layer.head()).scale) {
          Tensor real = dequantized(layer, input);
          return windowed(layer, real);
        }
        return windowed(layer, input);
    }
  }

  Tensor dequantized(const Layer& layer, const Tensor& integers) {
    Tensor real{.shape = integers.shape, .bytes = integers.bytes};
    if (layer.given) {
      real.fix(*layer.given);
      return real;
    }
    const Operands operands(layer.head());
    const Place scale = forms_.reals(tensor(operands.scale));
    const Place zero = forms_.dense(tensor(operands.zero));
    const auto meaning = std::make_shared<Quantization>();
    const auto work = [=](const Run& run) {
      *meaning = {*run.at<float>(scale), *run.at<int8_t>(zero)};
    };
    plan_.add({.name = "host: read scale", .places = {scale, zero}, .work = work});
    real.quantization = meaning;
    return real;
  }

  Tensor quantized(const Layer& layer, Tensor& input) {
    if (input.is_fixed && *input.quantization == *layer.given) {
      if (!input.bytes) {
        forms_.dense(input);
      }
      return {.bytes = input.bytes};
    }
    if (const std::optional<Tensor> copied = copy_on_device(layer, input)) {
      return {.bytes = copied->bytes};
    }
    Tensor rescaled{.shape = input.shape, .reals = forms_.reals(input)};
    rescaled.fix(*layer.given);
    forms_.dense(rescaled);
    return {.bytes = rescaled.bytes};
  }

  /// Nothing if the engine cannot do the whole layer.
  std::optional<Requantization> requantization_of(const Task& task, const Tensor& input) {
    const Layer& layer = *task.layer;
    if (!layer.stored || !input.is_fixed) {
      return std::nullopt;
    }
    Requantization wanted{*layer.stored};
    if (layer.residual) {
      const Tensor& residual = tensor(layer.residual);
      const Value first = layer.head().output();
      const Shape own = has_window(layer.kind) ? shapes_[first].copy_shape() : input.shape;
      if (!residual.is_fixed || residual.shape != own) {
        return std::nullopt;
      }
      wanted.residual = *residual.quantization;
    }
    return task.can_requantize(wanted) ? std::optional(wanted) : std::nullopt;
  }

  /// Adds a task whose input is in place. Returns its output's buffer.
  size_t submit(Task& task) {
    if (task.requantization && task.layer->residual) {
      task.residual_buffer = forms_.lines(tensor(task.layer->residual), task.output_layout);
    }
    task.output_buffer = plan_.add_buffer(task.output_lines());
    plan_.add(task);
    return task.output_buffer;
  }

  Tensor stored(Task& task) {
    Tensor result{.bytes = std::make_shared<Tensor::Bytes>()};
    result.bytes->lines.push_back({task.output_layout, submit(task)});
    result.fix(task.requantization->output);
    return result;
  }

  std::optional<Tensor> copy_on_device(const Layer& layer, const Tensor& input) {
    if (!input.is_on_device()) {
      return std::nullopt;
    }
    const auto [layout, buffer] = input.bytes->lines.front();
    Task task(layer, layout);
    task.input_buffer = buffer;
    task.input_quantization = input.quantization;
    task.requantization = requantization_of(task, input);
    return task.requantization ? std::optional(stored(task)) : std::nullopt;
  }

  Tensor windowed(const Layer& layer, Tensor& input) {
    const Node head = layer.head();
    const Value given_pads = Operands(head).pads;
    const Shape pads = given_pads ? shapes_[given_pads].to_vector<int64_t>() : Shape();
    const Shape shape = shapes_[head.output()].copy_shape();
    Task task(layer, input.shape, shape, pads);
    Tensor& bytes = input.quantization ? input : forms_.measured(input, task.input_layout.outer);
    task.input_quantization = bytes.quantization;
    task.measured = bytes.samples;
    task.input_buffer =
        layer.unfolds ? forms_.unfolded(bytes, task,
                                        {window_of(head, pads), input.shape[1],
                                         Grid::of_images(input.shape), Grid::of_images(shape)})
                      : forms_.lines(bytes, task.input_layout);
    task.requantization = requantization_of(task, input);
    if (task.requantization) {
      return stored(task);
    }
    const size_t buffer = submit(task);
    const Place reals = plan_.add_scratch(count_bytes(HXR_F32, shape));
    const auto work = [=](const Run& run) {
      const int8_t* sums = run.driver.read(run.offset(buffer), task.output_lines() * kLineBytes);
      sums_to_reals(sums, task, run.at<float>(reals));
    };
    plan_.add({"host: scale sums", {reals}, buffer, work});
    Tensor result{.shape = shape, .reals = reals};
    return layer.residual || layer.bounds != Bounds() ? finished(layer, result, {}) : result;
  }

  /// The layer's residual and clamp, on the host.
  Tensor finished(const Layer& layer, Tensor& input, std::span<const hxr_node* const> nodes) {
    const Shape shape = shapes_[layer.output()].copy_shape();
    Tensor& term = layer.residual ? tensor(layer.residual) : input;
    const std::vector places{forms_.reals(input), forms_.reals(term),
                             plan_.add_scratch(count_bytes(HXR_F32, shape))};
    const auto work = [=, &layer, first = input.shape, second = term.shape](const Run& run) {
      const TensorView residual(HXR_F32, second, run.address(places[1]));
      finish({HXR_F32, first, run.address(places[0])}, layer.residual ? &residual : nullptr,
             layer.bounds, {HXR_F32, shape, run.address(places[2])});
    };
    plan_.add({.name = "host: add and clamp", .places = places, .work = work, .nodes = nodes});
    return {.reals = places[2]};
  }

  const sdk::Graph& graph_;
  const Constants& constants_;
  sdk::Shapes shapes_;
  Plan plan_;
  Forms forms_{plan_};
  std::map<size_t, size_t> input_indices_;  ///< By their values' ids, as are the tensors.
  std::map<size_t, Tensor> tensors_;
};

}  // namespace

Constants constants_of(std::span<const Layer> layers) {
  Constants constants;
  for (const Layer& layer : layers) {
    const Operands operands(layer.head());
    std::vector read{operands.input, layer.residual};
    if (!layer.given) {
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
