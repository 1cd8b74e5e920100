#include "cost/forecast.hpp"

#include <iomanip>
#include <sstream>

#include "cost/fitting.hpp"
#include "cost/search.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kMostGains = 5;

/// For each device and operator, the vertices that the device has declined and a fallback has.
using Lacks = std::map<std::pair<uint32_t, std::string>, std::vector<uint32_t>>;

Lacks find_lacks(std::span<const Observation> observations, const CostModel& model,
                 const std::vector<bool>& is_on_fallback) {
  Lacks lacks;
  for (uint32_t device = 0; device < model.devices.size(); ++device) {
    for (uint32_t v = 0; v < is_on_fallback.size(); ++v) {
      const WorkGraph::Work& work = model.graph.works[v];
      const auto has_declined = [&](const Observation& observation) {
        const auto facts = observation.devices.find(model.devices[device].name);
        return facts != observation.devices.end() && !facts->second.is_fallback &&
               facts->second.declined.contains(work.origin);
      };
      if (is_on_fallback[v] && std::ranges::any_of(observations, has_declined)) {
        lacks[{device, work.op}].push_back(v);
      }
    }
  }
  return lacks;
}

/// The nodes around those that move go with them, where the device takes them.
std::vector<Forecast::Gain> find_gains(std::span<const Observation> observations,
                                       const Observation& chosen, const CostModel& model) {
  const Mapping mapping = mapping_of(chosen, model);
  const Prediction now = model.predict(mapping);
  std::vector<bool> is_on_fallback;
  for (const uint32_t device : mapping) {
    const auto facts = chosen.devices.find(model.devices[device].name);
    is_on_fallback.push_back(facts != chosen.devices.end() && facts->second.is_fallback);
  }
  const auto neighbours = neighbours_in(model.graph);
  std::multimap<std::tuple<double, int64_t, size_t>, Forecast::Gain, std::greater<>> ranked;
  for (const auto& [lack, vertices] : find_lacks(observations, model, is_on_fallback)) {
    const DeviceCost& device = model.devices[lack.first];
    const auto follows = [&](uint32_t v) { return is_on_fallback[v] && device.accepts[v]; };
    Mapping moved = mapping;
    for (const uint32_t v : region_around(neighbours, vertices, SIZE_MAX, follows)) {
      moved[v] = lack.first;
    }
    const Prediction then = model.predict(moved);
    const bool is_timed =
        chosen.seconds > 0 && std::ranges::max(device.compute) + device.latency > 0;
    const Forecast::Gain gain{device.name, lack.second, vertices.size(),
                              static_cast<int64_t>(now.partitions - then.partitions),
                              is_timed ? now.seconds - then.seconds : 0};
    ranked.emplace(std::tuple(gain.seconds, gain.partitions, gain.nodes), gain);
  }
  std::vector<Forecast::Gain> gains;
  for (auto next = ranked.begin(); next != ranked.end() && gains.size() < kMostGains; ++next) {
    gains.push_back(next->second);
  }
  return gains;
}

}  // namespace

Forecast forecast_for(std::span<const Observation> observations, size_t chosen) {
  const Observation& own = observations[chosen];
  const CostModel model = fit_cost_model(observations);
  Forecast forecast{.seconds = own.seconds, .gains = find_gains(observations, own, model)};
  for (const Observation::Piece& partition : own.partitions) {
    const auto device = std::ranges::find(model.devices, partition.device, &DeviceCost::name);
    const bool copies = own.devices.at(partition.device).info.has_own_memory();
    const double copying = copies ? device->per_byte * partition.border_bytes : 0;
    forecast.partitions.push_back({partition.seconds, std::min(copying, partition.seconds)});
  }
  return forecast;
}

std::ostream& operator<<(std::ostream& out, const Forecast& forecast) {
  out << forecast.seconds << ' ' << forecast.on_cpu_alone << ' ' << forecast.partitions.size()
      << ' ' << forecast.gains.size() << ' ';
  for (const auto& [seconds, copying] : forecast.partitions) {
    out << seconds << ' ' << copying << ' ';
  }
  for (const auto& [device, op, nodes, partitions, seconds] : forecast.gains) {
    out << std::quoted(device) << std::quoted(op) << nodes << ' ' << partitions << ' ' << seconds
        << ' ';
  }
  return out;
}

std::istream& operator>>(std::istream& in, Forecast& forecast) {
  size_t num_partitions = 0;
  size_t num_gains = 0;
  in >> forecast.seconds >> forecast.on_cpu_alone >> num_partitions >> num_gains;
  while (in && forecast.partitions.size() < num_partitions) {
    auto& [seconds, copying] = forecast.partitions.emplace_back();
    in >> seconds >> copying;
  }
  while (in && forecast.gains.size() < num_gains) {
    auto& [device, op, nodes, partitions, seconds] = forecast.gains.emplace_back();
    in >> std::quoted(device) >> std::quoted(op) >> nodes >> partitions >> seconds;
  }
  return in;
}

std::string time_text(double seconds) {
  std::ostringstream out;
  out << std::fixed << std::setprecision(seconds < 1e-3 ? 3 : 1) << 1e3 * seconds << " ms";
  return out.str();
}

}  // namespace hexrun::core
