#include "session/ports.hpp"

#include "base/boundary.hpp"
#include "hexrun/lod.hpp"

namespace hexrun::core {
namespace {

Tensor check_offsets(const TensorView& input, bool allowed) {
  require(input.lod != nullptr || input.lod_size == 0, "the LoD is null");
  require(allowed || input.lod_size == 0, "the tensor has a LoD, which this model does not take");
  check_lod(unpack_lod(input.packed_lod()), input);
  const Shape length{std::ssize(input.packed_lod())};
  const TensorView packed(HXR_I64, length, input.lod);
  return Tensor::borrow(&packed);
}

Tensor check_tensor(const hxr_tensor* given, const Tensor& declared) {
  require(given != nullptr, "the tensor is missing");
  Tensor input = Tensor::borrow(given);
  require(input.has_shape(), "the shape ", input, " is not fully known");
  require(input.dtype == declared.dtype, "the tensor has the type ", name_of(input.dtype),
          ", but the model needs ", name_of(declared.dtype));
  require(fits(input, declared), "the tensor has the shape ", input.shape(),
          ", but the model needs ", declared.shape());
  require(input.has_elements() || input.buffer != nullptr, "the tensor has no elements");
  require(input.buffer == nullptr || input.buffer->bytes == input.bytes(),
          "the device's buffer does not hold ", input);
  check_alignment(input);
  check_booleans(input);
  // No kernel then meets a null pointer, to which even adding an offset is undefined.
  if (input.data == nullptr && input.buffer == nullptr) {
    input = input.allocated();
  }
  return input;
}

template <class Action>
void in_input(const Action& action, const std::string& name) {
  try {
    action();
  } catch (const Error& error) {
    throw error.with_message(text("input '", name, "': ", error.what()))
        .with_field(&ErrorFields::input, name);
  }
}

}  // namespace

Ports::Ports(const Model& model, Graph& graph) : num_graph_inputs_(graph.inputs().size()) {
  const Values& inputs = graph.inputs();
  for (const size_t index : model.ports) {
    const size_t lod = std::ranges::find(inputs, inputs[index]->lod) - inputs.begin();
    inputs_.push_back({inputs[index]->name(), inputs[index]->known, index,
                       lod < inputs.size() ? std::optional(lod) : std::nullopt});
  }
  for (const Value* constant : model.defaults) {
    optional_inputs_.push_back({constant->name(), *constant->optional_input});
  }
  std::vector<std::pair<Graph::Output, Value*>> with_lods;
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const Graph::Output& output = graph.outputs()[index];
    if (model.package && model.package->output_lods.contains(index)) {
      with_lods.emplace_back(output, graph.outputs()[model.package->output_lods.at(index)].value);
    } else if (!model.holds_offsets(index)) {
      with_lods.emplace_back(output, output.value->lod);
    }
  }
  graph.clear_outputs();
  for (const auto& [output, lod] : with_lods) {
    graph.add_output(output.name, output.value);
  }
  for (const auto& [output, lod] : with_lods) {
    Port& port = outputs_.emplace_back(Port{output.name, {}, outputs_.size(), {}});
    if (lod != nullptr) {
      port.lod_index = graph.outputs().size();
      graph.add_output("", lod);
    }
  }
}

Feed Ports::check_inputs(std::span<const hxr_tensor* const> given) const {
  require(
      given.size() >= inputs_.size() && given.size() <= inputs_.size() + optional_inputs_.size(),
      "the model has ", inputs_.size(), " inputs, but ", given.size(), " were given");
  Feed feed{Tensors(num_graph_inputs_), {}};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = inputs_[i];
    const auto check_port = [&] {
      feed.inputs[port.index] = check_tensor(given[i], port.type);
      if (const TensorView input = adopt(given[i]); port.lod_index) {
        feed.inputs[*port.lod_index] = check_offsets(input, true);
      } else if (input.lod_size > 0) {
        check_offsets(input, false);
      }
    };
    in_input(check_port, port.name);
  }
  given = given.subspan(inputs_.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const auto check_optional = [&] {
      feed.inputs.push_back(check_tensor(given[i], optional_inputs_[i].type));
      check_offsets(adopt(given[i]), false);
      feed.optional.push_back(i);
    };
    if (adopt(given[i]).dtype != HXR_NO_DTYPE) {
      in_input(check_optional, optional_inputs_[i].name);
    }
  }
  return feed;
}

Tensor Ports::check_input(size_t index, const hxr_tensor* given) const {
  Tensor input;
  in_input([&] { input = check_tensor(given, inputs_[index].type); }, inputs_[index].name);
  return input;
}

std::vector<NamedTensor> Ports::name_outputs(const Tensors& results,
                                             const std::function<bool(size_t)>& is_bound) const {
  std::vector<NamedTensor> named;
  for (const Port& port : outputs_) {
    const Tensor& tensor = results[port.index];
    require(!tensor.is_absent(), "the output '", port.name,
            "' has no value: the branch that sets it was skipped");
    const Shape packed = port.lod_index ? results[*port.lod_index].to_vector<int64_t>() : Shape();
    const bool is_unshared =
        tensor.buffer != nullptr || tensor.owner().use_count() == 1 || is_bound(port.index);
    named.emplace_back(port.name, tensor, lod_fits(unpack_lod(packed), tensor) ? packed : Shape());
    if (!is_unshared) {
      named.back().tensor = tensor.cloned();
    }
  }
  return named;
}

std::string Ports::describe_inputs(const Feed& feed) const {
  std::vector<std::string> parts;
  for (const Port& port : inputs_) {
    parts.push_back(text("'", port.name, "' is ", feed.inputs[port.index]));
  }
  return join(parts);
}

}  // namespace hexrun::core
