#include "cost/search.hpp"

#include <cmath>
#include <random>

namespace hexrun::core {
namespace {

constexpr double kFirstTemperature = 0.1;
constexpr double kLastTemperature = 0.001;

/// A step takes time in proportion to the number of vertices.
constexpr size_t kVertexSteps = 2'000'000;
constexpr size_t kStepsForEachVertex = 100;
constexpr size_t kFewestSteps = 100;

class Annealer {
 public:
  explicit Annealer(const CostModel& model)
      : model_(model),
        size_(model.graph.vertices.size()),
        neighbours_(neighbours_in(model.graph)) {}

  void anneal(Mapping mapping, size_t steps) {
    double seconds = judge(mapping);
    for (size_t step = 0; step < steps; ++step) {
      Mapping moved = with_random_move(mapping);
      if (moved == mapping) {
        continue;
      }
      const double progress = static_cast<double>(step) / static_cast<double>(steps);
      const double temperature =
          kFirstTemperature * std::pow(kLastTemperature / kFirstTemperature, progress);
      const double moved_seconds = judge(moved);
      if (moved_seconds * std::pow(fraction(), temperature) <= seconds) {
        mapping = std::move(moved);
        seconds = moved_seconds;
      }
    }
  }

  Mapping best;

 private:
  double fraction() { return static_cast<double>(random_()) / std::minstd_rand::max(); }
  uint32_t below(size_t limit) { return random_() % limit; }

  double judge(const Mapping& mapping) {
    const double seconds = model_.predict(mapping).seconds;
    if (best.empty() || seconds < best_seconds_) {
      best = mapping;
      best_seconds_ = seconds;
    }
    return seconds;
  }

  /// Its size is as likely to be from 1 to 2 as from 100 to 200.
  Mapping with_random_move(const Mapping& mapping) {
    const uint32_t seed = below(size_);
    const uint32_t device = below(model_.devices.size());
    const auto count = static_cast<size_t>(std::pow(2.0 * static_cast<double>(size_), fraction()));
    const std::vector<bool>& accepts = model_.devices[device].accepts;
    Mapping moved = mapping;
    const auto move = [&](size_t v) { moved[v] = accepts[v] ? device : moved[v]; };
    if (const uint32_t kind = below(3); kind < 2) {
      const auto belongs = [&](uint32_t v) { return accepts[v] && mapping[v] == mapping[seed]; };
      std::ranges::for_each(region_around(neighbours_, {seed}, count, belongs), move);
    } else {
      const size_t first = seed - std::min<size_t>(seed, below(count));
      for (size_t v = first; v < std::min(size_, first + count); ++v) {
        move(v);
      }
    }
    return moved;
  }

  const CostModel& model_;
  size_t size_;
  std::vector<std::vector<uint32_t>> neighbours_;
  std::minstd_rand random_;  // NOLINT(cert-msc*): the search is meant to repeat.
  double best_seconds_ = 0;
};

}  // namespace

std::vector<std::vector<uint32_t>> neighbours_in(const WorkGraph& graph) {
  std::vector<std::vector<uint32_t>> neighbours(graph.vertices.size());
  for (uint32_t v = 0; v < neighbours.size(); ++v) {
    for (const uint32_t producer : graph.vertices[v].producers) {
      neighbours[v].push_back(producer);
      neighbours[producer].push_back(v);
    }
  }
  return neighbours;
}

std::vector<uint32_t> region_around(const std::vector<std::vector<uint32_t>>& neighbours,
                                    std::vector<uint32_t> first, size_t most,
                                    const std::function<bool(uint32_t)>& belongs) {
  std::vector<uint32_t> region = std::move(first);
  std::vector<bool> is_inside(neighbours.size());
  std::ranges::for_each(region, [&](uint32_t v) { is_inside[v] = true; });
  for (size_t next = 0; next < region.size(); ++next) {  // NOLINT: it grows in the loop.
    for (const uint32_t v : neighbours[region[next]]) {
      if (region.size() < most && !is_inside[v] && belongs(v)) {
        is_inside[v] = true;
        region.push_back(v);
      }
    }
  }
  return region;
}

Mapping search_mapping(const CostModel& model, const std::vector<Mapping>& starts) {
  const size_t size = model.graph.vertices.size();
  if (size == 0) {
    return {};
  }
  const size_t steps = std::min(kVertexSteps / size / starts.size(), kStepsForEachVertex * size);
  Annealer annealer(model);
  for (const Mapping& start : starts) {
    annealer.anneal(start, std::max(steps, kFewestSteps));
  }
  return annealer.best;
}

}  // namespace hexrun::core
