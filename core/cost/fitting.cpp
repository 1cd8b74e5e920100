#include "cost/fitting.hpp"

namespace hexrun::core {
namespace {

/// In the order of the header's equation.
using Terms = std::array<double, 4>;

/// Coordinate descent on the normal equations: each unknown in turn takes its best value that is
/// not negative.
class NonNegativeLeastSquares {
 public:
  /// Asks that `terms` · x be `value`, with an error that is relative to `scale`.
  void add(const Terms& terms, double value, double scale) {
    const double weight = scale > 0 ? 1 / (scale * scale) : 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      moments_[i] += weight * terms[i] * value;
      for (size_t j = 0; j < terms.size(); ++j) {
        gram_[i][j] += weight * terms[i] * terms[j];
      }
    }
  }

  Terms solve() const {
    constexpr int kSweeps = 5000;
    constexpr double kRidge = 1 + 1e-4;  // Terms that the samples cannot tell apart then share.
    Terms x{};
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (size_t i = 0; i < x.size(); ++i) {
        double rest = moments_[i];
        for (size_t j = 0; j < x.size(); ++j) {
          rest -= j != i ? gram_[i][j] * x[j] : 0;
        }
        x[i] = rest > 0 ? rest / (kRidge * gram_[i][i]) : 0;
      }
    }
    return x;
  }

 private:
  std::array<Terms, 4> gram_{};
  Terms moments_{};
};

std::set<uint32_t> vertices_of(const std::vector<size_t>& origins, const WorkGraph& graph) {
  std::set<uint32_t> vertices;
  for (const size_t origin : origins) {
    vertices.insert(graph.vertex_of(origin));
  }
  vertices.erase(WorkGraph::kNoVertex);
  return vertices;
}

class DeviceFit {
 public:
  DeviceFit(const WorkGraph& graph, const DeviceInfo& info)
      : graph_(graph), known_(graph.works.size()) {
    cost_ = {.name = info.name, .waits = info.waits(), .accepts = std::vector<bool>(known_.size())};
  }

  /// Call it for every observation before `add_partitions`.
  void add_kernels(const Observation& observation, const Observation::DeviceFacts& facts) {
    for (const uint32_t v : vertices_of({facts.accepted.begin(), facts.accepted.end()}, graph_)) {
      cost_.accepts[v] = true;
    }
    estimate_ = estimate_ ? estimate_ : facts.estimate;
    std::map<uint32_t, double> times;
    for (const Observation::Piece& kernel : observation.kernels) {
      if (kernel.device == cost_.name) {
        share_out(kernel, times);
      }
    }
    // A backend that records kernels has none for a node that costs nothing, such as a reshape.
    for (const Observation::Piece& partition : observation.partitions) {
      for (const uint32_t v : vertices_of(partition.origins, graph_)) {
        if (partition.device == cost_.name && !times.empty() && !known_[v]) {
          known_[v] = times[v];
        }
      }
    }
  }

  void add_partitions(const Observation& observation) {
    for (const Observation::Piece& partition : observation.partitions) {
      if (partition.device != cost_.name || estimate_) {
        continue;
      }
      Terms terms{1, partition.border_bytes};
      double rest = partition.seconds;
      for (const uint32_t v : vertices_of(partition.origins, graph_)) {
        rest -= known_[v].value_or(0);
        terms[2] += known_[v] ? 0 : graph_.works[v].macs;
        terms[3] += known_[v] ? 0 : graph_.works[v].bytes;
      }
      squares_.add(terms, rest, partition.seconds);
    }
  }

  DeviceCost finish() {
    const auto [latency, per_byte, per_mac, per_touch] = squares_.solve();
    cost_.latency = latency;
    cost_.per_byte = per_byte;
    if (estimate_) {
      const auto rate = static_cast<double>(estimate_->bytes_per_second);
      cost_.latency = 1e-9 * static_cast<double>(estimate_->latency_ns);
      cost_.per_byte = rate > 0 ? 1 / rate : 0;
    }
    for (size_t v = 0; v < known_.size(); ++v) {
      const WorkGraph::Work& work = graph_.works[v];
      cost_.compute.push_back(known_[v].value_or(per_mac * work.macs + per_touch * work.bytes));
    }
    return cost_;
  }

 private:
  /// A kernel's time goes to its nodes by their MACs or, if it has none, by their bytes.
  void share_out(const Observation::Piece& kernel, std::map<uint32_t, double>& times) {
    const std::set<uint32_t> vertices = vertices_of(kernel.origins, graph_);
    Terms terms{};
    for (const uint32_t v : vertices) {
      terms[2] += graph_.works[v].macs;
      terms[3] += graph_.works[v].bytes;
    }
    for (const uint32_t v : vertices) {
      const WorkGraph::Work& work = graph_.works[v];
      times[v] += kernel.seconds *
                  (terms[2] > 0 ? work.macs / terms[2] : work.bytes / std::max(terms[3], 1.0));
    }
    squares_.add(terms, kernel.seconds, kernel.seconds);
  }

  const WorkGraph& graph_;
  DeviceCost cost_;
  std::vector<std::optional<double>> known_;  ///< By vertex.
  std::optional<hxr_estimate> estimate_;
  NonNegativeLeastSquares squares_;
};

}  // namespace

CostModel fit_cost_model(std::span<const Observation> observations) {
  CostModel model{observations[0].graph};
  std::map<std::string, DeviceFit> fits;
  for (const Observation& observation : observations) {
    for (const auto& [name, facts] : observation.devices) {
      fits.try_emplace(name, model.graph, facts.info).first->second.add_kernels(observation, facts);
    }
  }
  for (auto& [name, fit] : fits) {
    for (const Observation& observation : observations) {
      fit.add_partitions(observation);
    }
    model.devices.push_back(fit.finish());
  }
  return model;
}

Mapping mapping_of(const Observation& observation, const CostModel& model) {
  Mapping mapping(model.graph.vertices.size());
  for (const Observation::Piece& partition : observation.partitions) {
    const auto device = std::ranges::find(model.devices, partition.device, &DeviceCost::name);
    for (const uint32_t v : vertices_of(partition.origins, model.graph)) {
      mapping[v] = device - model.devices.begin();
    }
  }
  return mapping;
}

}  // namespace hexrun::core
