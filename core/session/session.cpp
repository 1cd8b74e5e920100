#include "session/session.hpp"

#include "base/memory.hpp"
#include "internal/suggestion.hpp"
#include "ir/graph_copier.hpp"

namespace hexrun::core {
namespace {

/// Where a model writes one name several times, the last counts.
void add_fetch(Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  std::optional<size_t> found;
  for (const Value& value : graph.values()) {
    if (names.emplace_back(value.name()) == name && !name.empty()) {
      found = value.id();
    }
  }
  if (!found) {
    fail(HXR_ERROR_INVALID, "the model has no tensor '", name, "' to fetch",
         suggestion(name, names));
  }
  graph.add_output(name, &graph.value(*found));
}

/// The limit is part of the cause, so it goes into the reason too.
Error with_limit(const Error& error, const std::string& limit) {
  ErrorFields fields = error.fields();
  fields.reason += limit;
  return {error.status(), error.what() + limit, std::move(fields)};
}

/// Empty if the caller has no wish for any output.
std::vector<OutputPlace> places_for(const Ports& ports, const RunRequest& request,
                                    const BoundOutputs& bound) {
  if (!request.keep_on_device && request.bound_outputs.empty() && request.states == nullptr) {
    return {};
  }
  std::vector<OutputPlace> places(ports.outputs().size());
  for (size_t i = 0; i < places.size(); ++i) {
    const bool is_state = request.states != nullptr && (*request.states)[i];
    const Tensor* memory = bound.find(i);
    if (is_state && memory != nullptr) {
      fail(HXR_ERROR_USAGE, "the output '", ports.outputs()[i].name,
           "' is a state of the stream, so it cannot be bound");
    }
    places[i] = {is_state || (request.keep_on_device && memory == nullptr), memory};
  }
  return places;
}

void check_tunable(const DeviceRequest& devices) {
  if (std::ranges::count(devices.names, "auto") > 0) {
    fail(HXR_ERROR_USAGE, "'auto' cannot be tuned; name the device");
  }
  if (devices.isolates_named || !devices.isolated.empty()) {
    fail(HXR_ERROR_USAGE, "a session that isolates a device cannot be tuned; tune one that does ",
         "not, and this one will find the winners in the cache");
  }
  in_context([&] { DiskCache(devices.cache_folder).require_writable(); },
             "the winners could not be kept");
}

}  // namespace

Session::Session(const Model& model, const SessionOptions& options)
    : memory_limit_(options.memory_limit), timeout_ms_(options.timeout_ms) {
  std::unique_ptr<Graph> graph = clone(*model.graph);
  const RunnerOptions settled = settle_options(model, options, *graph);
  devices_ = settled.devices;
  host_ = settled.compile.host;
  for (const std::string& name : options.fetches) {
    add_fetch(*graph, name);
  }
  ports_ = std::make_unique<Ports>(model, *graph);
  try {
    variants_ =
        std::make_unique<Variants>(std::move(graph), model.defaults, settled, options.cancellation);
  } catch (const Error& error) {
    throw with_hint(error, {}, CancellationToken());
  }
  intake_ = std::make_unique<RunQueue>(variants_->runner_for({}, CancellationToken())->capacity());
  release_spare_memory();
}

Session::~Session() { release_spare_memory(); }

Error Session::with_hint(const Error& error, const Feed& feed,
                         const CancellationToken& cancellation) const {
  if (error.status() == HXR_ERROR_CANCELLED && cancellation.is_past_deadline()) {
    return with_limit(error, text(" (the time limit is ", timeout_ms_, " ms)"));
  }
  if (error.status() == HXR_ERROR_MEMORY && memory_limit_ > 0) {
    return with_limit(error, text(" (the memory limit is ", memory_limit_, " bytes)"));
  }
  // A node far from the inputs may be the first to see that their shapes are wrong.
  if (error.status() == HXR_ERROR_INVALID && !feed.inputs.empty()) {
    return error.with_message(text(error.what(), " (input ", ports_->describe_inputs(feed), ")"));
  }
  return error;
}

// Scratch that an earlier run left may be larger than this run needs, and cannot be given back
// while it is in use. So a run that fails for memory starts once more, with none.
Task<Tensors> Session::run_or_free_scratch(const Runner& runner, const CheckedRun& checked) const {
  try {
    co_return co_await runner.run(checked.feed.inputs, checked.context);
  } catch (const Error& error) {
    if (error.status() != HXR_ERROR_MEMORY) {
      throw;
    }
  }
  host_->scratch.release_idle();
  if (checked.context.observer != nullptr) {
    checked.context.observer->on_restart();
  }
  co_return co_await runner.run(checked.feed.inputs, checked.context);
}

CheckedRun Session::check(std::span<const hxr_tensor* const> inputs,
                          const RunRequest& request) const {
  Feed feed = ports_->check_inputs(inputs);
  BoundOutputs bound(*ports_, request.bound_outputs, feed);
  std::vector<OutputPlace> places = places_for(*ports_, request, bound);
  RunContext context = request.context;
  context.places = places;
  context.keeps_caches = request.states != nullptr;
  return {std::move(feed), std::move(bound), std::move(places), context};
}

std::vector<NamedTensor> Session::finish(Tensors results, const CheckedRun& checked) const {
  checked.bound.fill(results);
  for (size_t i = 0; i < checked.places.size(); ++i) {
    if (results[i].buffer != nullptr && (!checked.places[i].may_stay || !results[i].owner())) {
      within_limits([&] { results[i] = results[i].cloned(); });
    }
  }
  return ports_->name_outputs(results, [&](size_t i) { return checked.bound.find(i) != nullptr; });
}

Task<std::vector<NamedTensor>> Session::run(const CheckedRun& checked) const {
  const RunContext& context = checked.context;
  Tensors results;
  try {
    Turn turn(*intake_, context.ticket, /*changes_thread=*/true);
    co_await turn;
    if (context.observer != nullptr) {
      context.observer->on_admitted();
    }
    const RunnerPointer runner = variants_->runner_for(checked.feed.optional, context.cancellation);
    const bool may_hold_too_much = memory_limit_ > 0 && host_->scratch.has_idle();
    Task<Tensors> task = may_hold_too_much ? run_or_free_scratch(*runner, checked)
                                           : runner->run(checked.feed.inputs, context);
    results = co_await task;
    if (context.cancellation.is_past_deadline()) {
      fail(HXR_ERROR_CANCELLED, "the run finished after its deadline");
    }
  } catch (const Error& error) {
    throw with_hint(error, checked.feed, context.cancellation);
  }
  co_return finish(std::move(results), checked);
}

std::vector<NamedTensor> Session::run(std::span<const hxr_tensor* const> inputs,
                                      const RunRequest& request) const {
  return run(check(inputs, request)).wait();
}

void Session::within_limits(const std::function<void()>& work) const {
  try {
    host_->execute(work);
  } catch (const Error& error) {
    throw with_hint(error, {}, CancellationToken());
  }
}

Tensor Session::allocate(const Tensor& type) const {
  require(type.has_shape(), "the shape ", type, " is not fully known");
  variants_->runner_for({}, CancellationToken());  // It checks for a fork.
  HostMemory* memory = variants_->host_memory();
  return memory != nullptr ? memory->allocate(type) : type.allocated();
}

Tensors Session::output_types() const {
  return variants_->runner_for({}, CancellationToken())->output_types();
}

void Session::tune(std::span<const hxr_tensor* const> inputs, TuningObserver& observer,
                   const CancellationToken& cancellation) const {
  check_tunable(devices_);
  try {
    run(inputs, {{.cancellation = cancellation, .may_fail_over = false, .tuning = &observer}});
  } catch (const DeviceLost& lost) {
    throw Error(lost.status, lost.what()).with_field(&ErrorFields::device, lost.device);
  }
}

void Session::describe(decltype(&Runner::explain) method, std::span<const hxr_tensor* const> inputs,
                       RunObserver& observer) const {
  const Feed feed = inputs.empty() ? Feed() : ports_->check_inputs(inputs);
  const RunnerPointer runner = variants_->runner_for(feed.optional, CancellationToken());
  (*runner.*method)(feed.inputs, observer);
}

}  // namespace hexrun::core
