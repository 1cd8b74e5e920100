#include "runners/placement_trials.hpp"

#include "base/log.hpp"
#include "cost/fitting.hpp"
#include "cost/search.hpp"
#include "runners/trial.hpp"

namespace hexrun::core {
namespace {

/// No trial but those of the single devices begins later than this after their end.
constexpr std::chrono::seconds kTimeLimit(10);
constexpr int kMostRounds = 4;

/// A mix must take at most this part of the best time so far, since less of a gain may be noise.
constexpr double kClearGain = 0.97;

/// Twice the unknowns of a device's fit.
constexpr size_t kEnoughPartitions = 8;

/// Gives `device` every second stripe of the graph's order, and leaves the others as in `base`. The
/// stripes differ much in length, so that a launch can be told from the work.
Mapping striped(const CostModel& model, Mapping base, uint32_t device, size_t parity) {
  constexpr std::array<size_t, 14> kLengths{1, 1, 1, 2, 4, 1, 1, 6, 2, 1, 1, 3, 8, 1};
  constexpr size_t kTotal = 33;
  const size_t stretch = std::max<size_t>(base.size() / kTotal, 1);
  for (size_t stripe = 0, v = 0; v < base.size() && stripe < kLengths.size(); ++stripe) {
    const size_t length = kLengths[stripe] == 1 ? 1 : kLengths[stripe] * stretch;
    for (const size_t end = std::min(v + length, base.size()); v < end; ++v) {
      if (stripe % 2 == parity && model.devices[device].accepts[v]) {
        base[v] = device;
      }
    }
  }
  return base;
}

class Trials {
 public:
  Trials(const std::function<RunnerPointer(const DevicePlan&)>& compile, const Tensors& inputs,
         const CancellationToken& cancellation)
      : compile_(compile), inputs_(inputs), cancellation_(cancellation) {}

  void time_singles(const std::vector<DevicePlan>& singles) {
    std::vector<std::string> times;
    for (const DevicePlan& single : singles) {
      const bool is_last = observations_.empty() && &single == &singles.back();
      if (attempt(single, single.list[0], is_last)) {
        times.push_back(text(single.list[0], " ", time_text(observations_.back().seconds)));
        singles_.push_back(single);
      }
    }
    best_.times = join(times);
    if (!singles_.empty() && singles_[0] == singles[0]) {
      on_cpu_alone_ = observations_[0].seconds;
    }
    best_single_ = best_.plan;
    deadline_ = Clock::now() + kTimeLimit;
  }

  void time_probes() {
    for (size_t single = 1; single < singles_.size(); ++single) {
      const std::string& name = singles_[single].list[0];
      for (size_t parity = 0; parity < 2 && needs_probe(name); ++parity) {
        const CostModel model = fit_cost_model(observations_);
        const auto device = std::ranges::find(model.devices, name, &DeviceCost::name);
        time_mapping(model, striped(model, mapping_of(observations_[0], model),
                                    device - model.devices.begin(), parity));
      }
    }
  }

  void time_searched_mixes() {
    for (int round = 0; round < kMostRounds && singles_.size() > 1; ++round) {
      const CostModel model = fit_cost_model(observations_);
      std::vector<Mapping> starts;
      for (size_t i = 0; i < observations_.size(); ++i) {
        if (i < singles_.size() || i == best_index_) {
          starts.push_back(mapping_of(observations_[i], model));
        }
      }
      const Mapping found = search_mapping(model, starts);
      const double to_beat = model.predict(mapping_of(observations_[best_index_], model)).seconds;
      if (model.predict(found).seconds >= kClearGain * to_beat || !time_mapping(model, found)) {
        return;
      }
    }
  }

  FastestPlan finish() {
    best_.forecast = forecast_for(observations_, best_index_);
    best_.forecast.on_cpu_alone = on_cpu_alone_;
    best_.devices = best_.plan.list[0];
    if (!best_.plan.choices.empty()) {
      std::vector<std::string> shares;
      for (const std::string& name : best_.plan.list) {
        if (const auto nodes = std::ranges::count(best_.plan.choices, name); nodes > 0) {
          shares.push_back(text(name, " for ", nodes, nodes == 1 ? " node" : " nodes"));
        }
      }
      best_.devices = join(shares, " and ");
      best_.times = text(time_text(best_.forecast.seconds), "; alone, ", best_.times);
    }
    return std::move(best_);
  }

 private:
  bool needs_probe(const std::string& name) const {
    size_t partitions = 0;
    bool accepts_any = false;
    for (const Observation& observation : observations_) {
      partitions += std::ranges::count(observation.partitions, name, &Observation::Piece::device);
      if (const auto facts = observation.devices.find(name); facts != observation.devices.end()) {
        partitions += facts->second.estimate ? kEnoughPartitions : 0;
        accepts_any = accepts_any || !facts->second.accepted.empty();
      }
    }
    return accepts_any && partitions < kEnoughPartitions;
  }

  /// Returns false if it has been timed before, or if there is no time left.
  bool time_mapping(const CostModel& model, const Mapping& mapping) {
    const auto is_same = [&](const Observation& seen) {
      return mapping_of(seen, model) == mapping;
    };
    if (Clock::now() > deadline_ || std::ranges::any_of(observations_, is_same)) {
      return false;
    }
    // The best single device leads the list, and so has the branches, loops and deferred nodes.
    DevicePlan plan = best_single_;
    plan.choices.resize(model.graph.works.back().origin + 1);
    for (size_t v = 0; v < mapping.size(); ++v) {
      plan.choices[model.graph.works[v].origin] = model.devices[mapping[v]].name;
    }
    for (const DevicePlan& single : singles_) {
      const std::string& name = single.list[0];
      if (std::ranges::count(plan.choices, name) > 0 && std::ranges::count(plan.list, name) == 0) {
        plan.list.push_back(name);
      }
    }
    return attempt(plan, "a mix of devices", false);
  }

  void time(const DevicePlan& plan, const RunnerPointer& runner) {
    const double seconds =
        observations_.emplace_back(time_runner(*runner, inputs_, cancellation_)).seconds;
    const double margin = plan.choices.empty() ? 1 : kClearGain;
    if (!best_.runner || seconds < margin * observations_[best_index_].seconds) {
      best_index_ = observations_.size() - 1;
      best_.plan = plan;
      best_.runner = runner;
    }
  }

  /// A failure leaves the plan out, unless it is the user's.
  bool attempt(const DevicePlan& plan, const std::string& name, bool is_last) {
    RunnerPointer runner;
    try {
      runner = compile_(plan);
      time(plan, runner);
      return true;
    } catch (const Error& error) {
      const bool is_bad_input = runner && error.status() == HXR_ERROR_INVALID;
      if (is_last || is_bad_input || error.status() == HXR_ERROR_CANCELLED) {
        throw;
      }
      notice("auto leaves out ", name, ": ", error.what());
    } catch (const DeviceLost& lost) {
      if (is_last) {
        fail(lost.status, lost.what());
      }
      notice("auto leaves out ", name, ": ", lost.what());
    }
    best_.is_final = false;
    return false;
  }

  const std::function<RunnerPointer(const DevicePlan&)>& compile_;
  const Tensors& inputs_;
  const CancellationToken& cancellation_;

  std::vector<DevicePlan> singles_;        ///< Those that have run.
  std::vector<Observation> observations_;  ///< Theirs come first.
  DevicePlan best_single_;
  double on_cpu_alone_ = 0;
  TimePoint deadline_;
  FastestPlan best_{.is_final = true};
  size_t best_index_ = 0;
};

}  // namespace

FastestPlan find_fastest_plan(const std::vector<DevicePlan>& singles,
                              const std::function<RunnerPointer(const DevicePlan&)>& compile,
                              const Tensors& inputs, const CancellationToken& cancellation) {
  Trials trials(compile, inputs, cancellation);
  trials.time_singles(singles);
  trials.time_probes();
  trials.time_searched_mixes();
  return trials.finish();
}

}  // namespace hexrun::core
