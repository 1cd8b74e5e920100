#include "runners/pipeline.hpp"

#include <cmath>
#include <numeric>

#include "base/log.hpp"
#include "ir/graph_copier.hpp"
#include "runners/failover.hpp"

namespace hexrun::core {
namespace {

constexpr int kMostAttempts = 24;
constexpr double kShrinking = 0.8;

/// A cut may miss its mark by this part of the weights, in order to cross one tensor fewer.
constexpr double kSlackForATensor = 0.01;

/// For each place between two nodes of the graph's order, and for both ends.
struct Cuts {
  std::vector<double> weights;  ///< The bytes of the constants that the nodes before it read.
  std::vector<int> crossings;   ///< How many tensors are made before it and read after it.
};

Cuts find_cuts(const Graph& graph) {
  Cuts cuts{{0}, {0}};
  std::unordered_map<const Value*, size_t> reads_left;
  for (const Node& node : graph.nodes()) {
    double& weights = cuts.weights.emplace_back(double{cuts.weights.back()});
    int& crossings = cuts.crossings.emplace_back(int{cuts.crossings.back()});
    for (const Value* input : node.inputs()) {
      if (input != nullptr && input->is_constant()) {
        weights += static_cast<double>(input->known.bytes());
      } else if (reads_left.contains(input) && --reads_left[input] == 0) {
        --crossings;
      }
    }
    for (const Value* output : node.outputs()) {
      if (node.role == Role::kCompute && output->abi()->num_users > 0) {
        reads_left[output] = output->abi()->num_users;
        ++crossings;
      }
    }
  }
  return cuts;
}

/// Of equal cuts the last is taken, which leaves an activation with its layer.
DeviceChoices deal_out(const Cuts& cuts, const std::vector<std::string>& devices,
                       const std::vector<double>& shares) {
  const double all = cuts.weights.back();
  const double unit = all / std::reduce(shares.begin(), shares.end());
  DeviceChoices choices{.reason = "its stretch of the pipeline"};
  double mark = 0;
  for (size_t device = 0; device + 1 < devices.size(); ++device) {
    mark += shares[device] * unit;
    const auto misfit = [&](size_t place) {
      return std::abs(cuts.weights[place] - mark) + kSlackForATensor * all * cuts.crossings[place];
    };
    size_t best = choices.devices.size();
    for (size_t place = best; place < cuts.weights.size(); ++place) {
      best = misfit(place) <= misfit(best) ? place : best;
    }
    choices.devices.resize(best, devices[device]);
  }
  choices.devices.resize(cuts.weights.size() - 1, devices.back());
  return choices;
}

}  // namespace

RunnerPointer compile_as_pipeline(const Graph& graph, const CompileOptions& options,
                                  const std::vector<std::string>& devices, const Error& lack) {
  const Cuts cuts =
      find_cuts(*run_passes(clone(graph), *options.registry, options.passes, 0).prefix);
  std::vector<double> shares(devices.size(), 1);
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    try {
      RunnerPointer runner =
          compile_with_failover(clone(graph), options, deal_out(cuts, devices, shares));
      notice(lack.what(), "; so the model is cut into a pipeline over ", join(devices, " and "));
      return runner;
    } catch (const Error& error) {
      const auto full = std::ranges::find(devices, error.fields().device);
      if (error.status() != HXR_ERROR_MEMORY || full == devices.end()) {
        throw;
      }
      shares[full - devices.begin()] *= kShrinking;
    }
  }
  throw lack.with_message(
      text(lack.what(), "; the model does not fit ", join(devices, " and "), " together either"));
}

}  // namespace hexrun::core
