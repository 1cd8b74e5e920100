#include "run/device_choice.hpp"

#include <chrono>

#include "graph/extract.hpp"
#include "host/log.hpp"

namespace hexrun::core {
namespace {

using Clock = std::chrono::steady_clock;

/// What decides a model's speed, short of its inputs: its operators, names and shapes.
std::string outline_of(const Graph& graph) {
  std::string outline;
  for (const Node& node : graph.nodes()) {
    outline += node.label();
  }
  for (const Value& value : graph.values()) {
    outline += text(value.name(), value.known);
  }
  return outline;
}

/// The best of a few whole runs, copies included. The first warms up.
int64_t microseconds_of(const Executable& executable, const Tensors& inputs) {
  constexpr int kRuns = 5;
  constexpr std::chrono::seconds kPatience(1);
  executable.run(inputs, {});
  Clock::duration best = Clock::duration::max();
  const Clock::time_point deadline = Clock::now() + kPatience;
  for (int run = 0; run < kRuns && Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    executable.run(inputs, {});
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration_cast<std::chrono::microseconds>(best).count();
}

/// A device's own failure leaves it out, unless it is the last hope. Other failures are the user's.
template <class Action>
void unless_it_fails(const std::string& name, bool is_last_hope, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (is_last_hope || error.status() == HXR_ERROR_INVALID || error.status() == HXR_ERROR_USAGE) {
      throw;
    }
    notice("auto leaves out ", name, ": ", error.what());
  }
}

}  // namespace

DeviceChoice::DeviceChoice(std::unique_ptr<Graph> graph, const DeviceRequest& request,
                           const CompileOptions& options, const Threads& threads)
    : threads_(threads), cache_(request.cache) {
  threads_.execute([&] {
    if (std::ranges::count(request.names, "auto") == 0) {
      add(std::move(graph), request, options);
    } else if (request.names.size() == 1) {
      add_real_devices(*graph, request, options);
    } else {
      fail(HXR_ERROR_USAGE, "'auto' cannot be listed with other devices");
    }
  });
}

void DeviceChoice::add(std::unique_ptr<Graph> graph, DeviceRequest request,
                       const CompileOptions& options) {
  auto candidate = std::make_shared<Candidate>();
  candidate->options = options;
  for (const auto* pins : {&options.pins.nodes, &options.pins.operators}) {
    for (const auto& [name, device] : *pins) {
      request.pinned.insert(device);
    }
  }
  candidate->options.devices = open_devices(*options.registry, request);
  candidate->name = candidate->options.devices.front().info.name;
  candidate->executable.emplace(std::move(graph), candidate->options);
  candidates_.push_back(std::move(candidate));
}

void DeviceChoice::add_real_devices(const Graph& graph, DeviceRequest request,
                                    const CompileOptions& options) {
  key_ = text("auto ", HEXRUN_VERSION, outline_of(graph), threads_.count(), request.fuse,
              request.f16, options.allow_fallback, options.int8.has_value(), join(request.options));
  std::vector<std::string> names;
  for (const DeviceInfo& device : real_devices(*options.registry)) {
    key_ += text(names.emplace_back(device.name), device.description);
  }
  if (const auto winner = cache_->find(key_); winner && std::ranges::count(names, *winner) > 0) {
    notice("auto takes ", *winner, ", which was the fastest when this model was timed");
    names = {*winner};
  }
  request.has_others_options = true;
  for (const std::string& name : names) {
    request.names = {name};
    unless_it_fails(name, candidates_.empty() && name == names.back(),
                    [&] { add(clone(graph), request, options); });
  }
}

void DeviceChoice::hold_contest(const Tensors& inputs) const {
  std::multimap<int64_t, std::shared_ptr<const Candidate>> by_time;
  for (const auto& candidate : candidates_) {
    unless_it_fails(candidate->name, by_time.empty() && candidate == candidates_.back(), [&] {
      by_time.emplace(microseconds_of(*candidate->executable, inputs), candidate);
    });
  }
  std::vector<std::string> times;
  for (const auto& [microseconds, candidate] : by_time) {
    times.push_back(text(candidate->name, " ", microseconds, " us"));
  }
  candidates_ = {by_time.begin()->second};
  notice("auto takes ", candidates_[0]->name, " (", join(times), ")");
  cache_->keep(key_, candidates_[0]->name);
}

std::shared_ptr<const Executable> DeviceChoice::leader() const {
  return {candidates_[0], &*candidates_[0]->executable};
}

std::shared_ptr<const Executable> DeviceChoice::for_run(const Tensors& inputs) const {
  const std::lock_guard lock(mutex_);
  if (candidates_.size() > 1) {
    threads_.execute([&] { hold_contest(inputs); });
  }
  return leader();
}

std::shared_ptr<const Executable> DeviceChoice::so_far() const {
  const std::lock_guard lock(mutex_);
  if (candidates_.size() > 1) {
    notice("auto chooses at the first run; this is for ", candidates_[0]->name);
  }
  return leader();
}

}  // namespace hexrun::core
