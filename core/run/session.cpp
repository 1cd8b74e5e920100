#include "run/session.hpp"

#include "graph/extract.hpp"
#include "host/suggestion.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kDefaultCachedShapes = 16;

Value* find_value(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const Value& value : graph.values()) {
    if (value.name() == name && !name.empty()) {
      return const_cast<Value*>(&value);
    }
    names.push_back(value.name());
  }
  fail(HXR_ERROR_INVALID, "the model has no tensor '", name, "' to fetch", suggestion(name, names));
}

Tensor check_input(const hxr_tensor* given, const Tensor& declared) {
  require(given != nullptr, "it is missing");
  const Tensor input = Tensor::borrow(given);
  require(input.has_shape(), "its shape ", input, " is not fully known");
  require(input.dtype == declared.dtype, "it has the type ", name_of(input.dtype),
          ", but the model needs ", name_of(declared.dtype));
  require(fits(input, declared), "it has the shape ", input.shape(), ", but the model needs ",
          declared.shape());
  require(input.has_elements(), "it has no elements");
  require(reinterpret_cast<uintptr_t>(input.data) % size_of(input.dtype) == 0,
          "its elements are not aligned");
  check_booleans(input);
  return input;
}

}  // namespace

Session::Session(const Model& model, const SessionOptions& options) : threads_(options.threads) {
  std::unique_ptr<Graph> graph = clone(*model.graph);
  for (const std::string& name : options.fetches) {
    graph->add_output(name, find_value(*graph, name));
  }
  for (const Value* input : graph->inputs()) {
    inputs_.push_back({input->name(), input->known});
  }
  for (const Graph::Output& output : graph->outputs()) {
    output_names_.push_back(output.name);
  }
  threads_.execute([&] {
    options_ = {
        .registry = model.registry,
        .devices = open_devices(*model.registry, options.devices),
        .optimize = options.optimize,
        .allow_fallback = options.allow_fallback,
        .cached_shapes = options.cached_shapes > 0 ? options.cached_shapes : kDefaultCachedShapes,
    };
    executable_ = std::make_unique<Executable>(std::move(graph), options_);
  });
}

Tensors Session::check_inputs(std::span<const hxr_tensor* const> given) const {
  require(given.size() == inputs_.size(), "the model has ", inputs_.size(), " inputs, but ",
          given.size(), " were given");
  Tensors inputs;
  for (size_t i = 0; i < given.size(); ++i) {
    inputs.push_back(in_context([&] { return check_input(given[i], inputs_[i].tensor); }, "input '",
                                inputs_[i].name, "'"));
  }
  return inputs;
}

std::vector<NamedTensor> Session::run(std::span<const hxr_tensor* const> inputs,
                                      const RunContext& context) const {
  const Tensors checked = check_inputs(inputs);
  Tensors outputs;
  try {
    threads_.execute([&] { outputs = executable_->run(checked, context); });
  } catch (const Error& error) {
    // A node far from the inputs may be the first to see that their shapes are wrong.
    std::vector<std::string> fed;
    for (size_t i = 0; i < checked.size(); ++i) {
      fed.push_back(text("'", inputs_[i].name, "' is ", checked[i]));
    }
    const bool relevant = error.status() == HXR_ERROR_INVALID && !fed.empty();
    fail(error.status(), error.what(), relevant ? text(" (input ", join(fed), ")") : "");
  }
  std::vector<NamedTensor> named;
  for (size_t i = 0; i < outputs.size(); ++i) {
    named.push_back({output_names_[i], outputs[i].owner() ? outputs[i] : outputs[i].cloned()});
  }
  return named;
}

void Session::explain(std::span<const hxr_tensor* const> inputs, Trace& trace) const {
  const Tensors checked = inputs.empty() ? Tensors() : check_inputs(inputs);
  threads_.execute([&] { executable_->explain(checked, trace); });
}

}  // namespace hexrun::core
