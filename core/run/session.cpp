#include "run/session.hpp"

#include "graph/extract.hpp"
#include "hexrun/lod.hpp"
#include "host/boundary.hpp"
#include "host/memory.hpp"
#include "internal/suggestion.hpp"
#include "report/trace.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kDefaultCachedShapes = 16;

/// Where a model writes one name several times, this is the last.
Value* find_value(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  const Value* found = nullptr;
  for (const Value& value : graph.values()) {
    found = names.emplace_back(value.name()) == name && !name.empty() ? &value : found;
  }
  if (found == nullptr) {
    fail(HXR_ERROR_INVALID, "the model has no tensor '", name, "' to fetch",
         suggestion(name, names));
  }
  return const_cast<Value*>(found);
}

/// A name that the model writes several times does not say which tensor its range is of.
Ranges usable_ranges(const Graph& graph, Ranges ranges) {
  std::map<std::string_view, int> counts;
  std::ranges::for_each(graph.values(), [&](const Value& value) { ++counts[value.name()]; });
  for (const auto& [name, range] : ranges) {
    if (name.empty() || counts[name] == 0) {
      fail(HXR_ERROR_USAGE, "the model has no tensor '", name,
           "', so the calibration is for another model");
    }
  }
  std::erase_if(ranges, [&](const auto& entry) { return counts.at(entry.first) > 1; });
  return ranges;
}

Tensor check_offsets(const TensorView& input, bool allowed) {
  require(input.lod != nullptr || input.lod_size == 0, "its LoD is null");
  require(allowed || input.lod_size == 0, "it has a LoD, which this model does not take");
  check_lod(unpack_lod(input.packed_lod()), input);
  const Shape length{std::ssize(input.packed_lod())};
  const TensorView packed(HXR_I64, length, input.lod);
  return Tensor::borrow(&packed);
}

Tensor check_input(const hxr_tensor* given, const Tensor& declared) {
  require(given != nullptr, "it is missing");
  const Tensor input = Tensor::borrow(given);
  require(input.has_shape(), "its shape ", input, " is not fully known");
  require(input.dtype == declared.dtype, "it has the type ", name_of(input.dtype),
          ", but the model needs ", name_of(declared.dtype));
  require(fits(input, declared), "it has the shape ", input.shape(), ", but the model needs ",
          declared.shape());
  require(input.has_elements() || input.buffer != nullptr, "it has no elements");
  require(
      input.buffer == nullptr || (input.dtype == HXR_F32 && input.buffer->bytes == input.bytes()),
      "its buffer does not hold ", input);
  require(reinterpret_cast<uintptr_t>(input.data) % size_of(input.dtype) == 0,
          "its elements are not aligned");
  check_booleans(input);
  // No kernel then meets a null pointer, to which even adding an offset is undefined.
  return input.data == nullptr && input.buffer == nullptr ? input.allocated() : input;
}

std::shared_ptr<Budget> budget_for(size_t limit, ScratchPool& scratch) {
  return limit > 0 ? std::make_shared<Budget>(limit, [&] { scratch.release_idle(); }) : nullptr;
}

}  // namespace

Session::Session(const Model& model, const SessionOptions& options)
    : memory_limit_(options.memory_limit),
      timeout_ms_(options.timeout_ms),
      threads_(options.threads, budget_for(memory_limit_, scratch_)) {
  options.pins.check(*model.graph);
  std::unique_ptr<Graph> graph = clone(*model.graph);
  for (const std::string& name : options.fetches) {
    graph->add_output(name, find_value(*graph, name));
  }
  find_ports(model, *graph);
  const CompileOptions compiling{
      .registry = model.registry,
      .optimize = options.optimize,
      .allow_fallback = options.allow_fallback,
      .cached_shapes = options.cached_shapes > 0 ? options.cached_shapes : kDefaultCachedShapes,
      .int8 =
          options.int8 ? std::optional(usable_ranges(*model.graph, *options.int8)) : std::nullopt,
      .pins = options.pins,
      .scratch = &scratch_,
  };
  try {
    variants_.emplace(std::move(graph), model.defaults, options.devices, compiling, threads_,
                      options.stop);
  } catch (const Error& error) {
    fail(error.status(), error.what(), hint_for(error, {}));
  }
  release_spare_memory();
}

Session::~Session() { release_spare_memory(); }

/// Adds the outputs' offsets to the graph's outputs.
void Session::find_ports(const Model& model, Graph& graph) {
  const Values& inputs = graph.inputs();
  num_graph_inputs_ = inputs.size();
  for (const size_t place : model.ports) {
    const size_t lod = std::ranges::find(inputs, inputs[place]->lod) - inputs.begin();
    inputs_.push_back({inputs[place]->name(), inputs[place]->known, place,
                       lod < inputs.size() ? std::optional(lod) : std::nullopt});
  }
  const std::vector<Graph::Output> outputs = graph.outputs();
  for (const auto& [name, value] : outputs) {
    Port& port = outputs_.emplace_back(Port{name, {}, outputs_.size(), {}});
    if (value->lod != nullptr) {
      port.lod_place = graph.outputs().size();
      graph.add_output("", value->lod);
    }
  }
}

Session::Feed Session::check_inputs(std::span<const hxr_tensor* const> given) const {
  const std::vector<Variants::Offer>& offers = variants_->offers();
  require(given.size() >= inputs_.size() && given.size() <= inputs_.size() + offers.size(),
          "the model has ", inputs_.size(), " inputs, but ", given.size(), " were given");
  Feed feed{Tensors(num_graph_inputs_), {}};
  Tensors& inputs = feed.inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = inputs_[i];
    const auto check_port = [&] {
      inputs[port.place] = check_input(given[i], port.type);
      const Tensor offsets = check_offsets(adopt(given[i]), port.lod_place.has_value());
      if (port.lod_place) {
        inputs[*port.lod_place] = offsets;
      }
    };
    in_context(check_port, "input '", port.name, "'");
  }
  given = given.subspan(inputs_.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const auto check_offer = [&] {
      inputs.push_back(check_input(given[i], offers[i].type));
      check_offsets(adopt(given[i]), false);
      feed.optional.push_back(i);
    };
    if (adopt(given[i]).dtype != HXR_NO_DTYPE) {
      in_context(check_offer, "input '", offers[i].name, "'");
    }
  }
  return feed;
}

// A node far from the inputs may be the first to see that their shapes are wrong.
std::string Session::hint_for(const Error& error, const Tensors& inputs) const {
  if (error.status() == HXR_ERROR_MEMORY && memory_limit_ > 0) {
    return text(" (the memory limit is ", memory_limit_, " bytes)");
  }
  if (error.status() != HXR_ERROR_INVALID || inputs.empty()) {
    return "";
  }
  std::vector<std::string> fed;
  for (const Port& port : inputs_) {
    fed.push_back(text("'", port.name, "' is ", inputs[port.place]));
  }
  return text(" (input ", join(fed), ")");
}

NamedTensor Session::collect(const Port& port, const Tensors& results) {
  const Tensor& tensor = results[port.place];
  require(!tensor.is_absent(), "the output '", port.name,
          "' has no value: the branch that sets it was skipped");
  const Shape packed = port.lod_place ? results[*port.lod_place].to_vector<int64_t>() : Shape();
  const bool is_unshared = tensor.buffer != nullptr || tensor.owner().use_count() == 1;
  return {port.name, is_unshared ? tensor : tensor.cloned(),
          lod_fits(unpack_lod(packed), tensor) ? packed : Shape()};
}

// Scratch that an earlier run left may be larger than this run needs, and cannot be given back
// while it is in use. So a run that fails for memory starts once more, with none.
Tensors Session::compute(const Feed& feed, const RunContext& context) const {
  const auto choice = variants_->with(feed.optional, context.stop);
  const auto compiled = choice->for_run(feed.inputs, context.stop);
  Tensors outputs;
  const auto run = [&] { outputs = compiled->run(feed.inputs, context); };
  const bool may_hold_too_much = memory_limit_ > 0 && scratch_.has_idle();
  try {
    threads_.execute(run);
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_MEMORY || !may_hold_too_much) {
      throw;
    }
    scratch_.release_idle();
    if (context.trace != nullptr) {
      context.trace->clear();
    }
    threads_.execute(run);
  }
  return outputs;
}

std::vector<NamedTensor> Session::run(std::span<const hxr_tensor* const> inputs,
                                      const hxr_run_options& options, Trace* trace) const {
  const RunContext context{options.flags, Stop(options.cancelled, options.context, timeout_ms_),
                           trace};
  const Feed feed = check_inputs(inputs);
  Tensors outputs;
  try {
    outputs = compute(feed, context);
    if (context.stop.is_late()) {
      fail(HXR_ERROR_CANCELLED, "it finished too late");
    }
  } catch (const Error& error) {
    const bool is_late = error.status() == HXR_ERROR_CANCELLED && context.stop.is_late();
    fail(
        error.status(), error.what(),
        is_late ? text(" (the time limit is ", timeout_ms_, " ms)") : hint_for(error, feed.inputs));
  }
  std::vector<NamedTensor> named;
  for (const Port& port : outputs_) {
    named.push_back(collect(port, outputs));
  }
  return named;
}

void Session::explain(std::span<const hxr_tensor* const> inputs, Trace& trace) const {
  const Feed feed = inputs.empty() ? Feed() : check_inputs(inputs);
  const auto choice = variants_->with(feed.optional, Stop());
  const auto compiled = choice->so_far();
  threads_.execute([&] { compiled->first_choice().explain(feed.inputs, trace); });
  trace.failovers = compiled->count();
}

}  // namespace hexrun::core
