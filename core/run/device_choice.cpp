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
int64_t microseconds_of(const Executable& executable, const Tensors& inputs, const Stop& stop) {
  constexpr int kRuns = 5;
  constexpr std::chrono::seconds kPatience(1);
  executable.run(inputs, {.stop = stop});
  Clock::duration best = Clock::duration::max();
  const Clock::time_point deadline = Clock::now() + kPatience;
  for (int run = 0; run < kRuns && Clock::now() < deadline; ++run) {
    const Clock::time_point start = Clock::now();
    executable.run(inputs, {.stop = stop});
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
    if (is_last_hope || error.status() == HXR_ERROR_INVALID || error.status() == HXR_ERROR_USAGE ||
        error.status() == HXR_ERROR_CANCELLED) {
      throw;
    }
    notice("auto leaves out ", name, ": ", error.what());
  } catch (const DeviceLost& lost) {
    if (is_last_hope) {
      fail(HXR_ERROR_DEVICE, lost.what());
    }
    notice("auto leaves out ", name, ": ", lost.what());
  }
}

}  // namespace

DeviceChoice::DeviceChoice(std::unique_ptr<Graph> graph, const DeviceRequest& request,
                           const CompileOptions& options, const Threads& threads, const Stop& stop)
    : threads_(threads), cache_(request.cache_folder, "auto") {
  const auto compile = [&] {
    if (std::ranges::count(request.names, "auto") == 0) {
      add(std::move(graph), request, options);
    } else if (request.names.size() == 1) {
      add_real_devices(*graph, request, options);
    } else {
      fail(HXR_ERROR_USAGE, "'auto' cannot be listed with other devices");
    }
  };
  threads_.execute([&] { stop.heed(compile); });
}

void DeviceChoice::add(std::unique_ptr<Graph> graph, DeviceRequest request,
                       CompileOptions options) {
  for (const auto* pins : {&options.pins.nodes, &options.pins.operators}) {
    for (const auto& [name, device] : *pins) {
      request.pinned.insert(device);
    }
  }
  options.devices = open_devices(*options.registry, request);
  candidates_.push_back(std::make_shared<Failover>(std::move(graph), std::move(options)));
}

void DeviceChoice::add_real_devices(const Graph& graph, DeviceRequest request,
                                    const CompileOptions& options) {
  key_ = text(HEXRUN_VERSION, outline_of(graph), threads_.count(), request.fuse, request.precision,
              options.allow_fallback, join(request.options), request.isolates_named,
              join(request.isolated));
  std::vector<std::string> names;
  for (const DeviceInfo& device : real_devices(*options.registry, request)) {
    key_ += text(names.emplace_back(device.name), device.description);
  }
  if (const auto winner = cache_.find(key_); winner && std::ranges::count(names, *winner) > 0) {
    notice("auto takes ", *winner, ", which was the fastest when this model was timed");
    names = {*winner};
  }
  request.has_others_options = true;
  for (const std::string& name : names) {
    request.names = {name};
    unless_it_fails(name, candidates_.empty() && name == names.back(),
                    [&] { add(clone(graph), request, options); });
  }
  entrants_ = names.size();
}

void DeviceChoice::hold_contest(const Tensors& inputs, const Stop& stop) const {
  std::multimap<int64_t, std::shared_ptr<const Failover>> by_time;
  for (const auto& candidate : candidates_) {
    unless_it_fails(
        candidate->first_device(), by_time.empty() && candidate == candidates_.back(), [&] {
          by_time.emplace(microseconds_of(candidate->first_choice(), inputs, stop), candidate);
        });
  }
  std::vector<std::string> times;
  for (const auto& [microseconds, candidate] : by_time) {
    times.push_back(text(candidate->first_device(), " ", microseconds, " us"));
  }
  candidates_ = {by_time.begin()->second};
  notice("auto takes ", candidates_[0]->first_device(), " (", join(times), ")");
  if (by_time.size() == entrants_) {  // One that failed may do better next time.
    cache_.keep(key_, candidates_[0]->first_device());
  }
}

std::shared_ptr<const Failover> DeviceChoice::for_run(const Tensors& inputs,
                                                      const Stop& stop) const {
  const std::lock_guard lock(mutex_);
  if (candidates_.size() > 1) {
    threads_.execute([&] { hold_contest(inputs, stop); });
  }
  return candidates_[0];
}

void DeviceChoice::check_not_forked() const {
  const std::lock_guard lock(mutex_);
  std::ranges::for_each(candidates_, &Failover::check_not_forked);
}

std::shared_ptr<const Failover> DeviceChoice::so_far() const {
  const std::lock_guard lock(mutex_);
  if (candidates_.size() > 1) {
    notice("auto chooses at the first run; this is for ", candidates_[0]->first_device());
  }
  return candidates_[0];
}

}  // namespace hexrun::core
