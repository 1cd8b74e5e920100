#include "runners/placement_trials.hpp"

#include <cmath>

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

std::string describe_mix(const DevicePlan& plan) {
  std::vector<std::string> shares;
  for (const std::string& name : plan.list) {
    if (const auto nodes = std::ranges::count(plan.choices, name); nodes > 0) {
      shares.push_back(text(name, " for ", nodes, nodes == 1 ? " node" : " nodes"));
    }
  }
  return join(shares, " and ");
}

class Trials {
 public:
  Trials(const std::function<RunnerPointer(const DevicePlan&)>& compile, const Tensors& inputs,
         const CancellationToken& cancellation)
      : compile_(compile), inputs_(inputs), cancellation_(cancellation) {}

  void time_singles(const std::vector<DevicePlan>& singles) {
    for (const DevicePlan& single : singles) {
      const bool is_last = observations_.empty() && &single == &singles.back();
      if (attempt(single, single.list[0], is_last)) {
        singles_.push_back(single);
      }
    }
    has_cpu_ = singles_[0] == singles[0];
    deadline_ = Clock::now() + kTimeLimit;
    hold_playoff();
    best_single_ = finalists_[0].plan;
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
        if (i < singles_.size() || i == finalists_[0].index) {
          starts.push_back(mapping_of(observations_[i], model));
        }
      }
      const Mapping found = search_mapping(model, starts);
      const double to_beat =
          model.predict(mapping_of(observations_[finalists_[0].index], model)).seconds;
      if (model.predict(found).seconds >= kClearGain * to_beat || !time_mapping(model, found)) {
        return;
      }
    }
  }

  FastestPlan finish() {
    if (observations_.size() > singles_.size()) {
      hold_playoff();
    }
    const auto& [index, plan, runner] = finalists_[0];
    FastestPlan fastest{plan, runner, forecast_for(observations_, index), plan.list[0]};
    fastest.forecast.on_cpu_alone = has_cpu_ ? observations_[0].seconds : 0;
    fastest.is_final = !has_failed_;
    std::vector<std::string> times;
    for (size_t i = 0; i < singles_.size(); ++i) {
      times.push_back(text(singles_[i].list[0], " ", time_text(observations_[i].seconds)));
    }
    fastest.times = join(times);
    if (!plan.choices.empty()) {
      fastest.devices = describe_mix(plan);
      fastest.times = text(time_text(fastest.forecast.seconds), "; alone, ", fastest.times);
    }
    return fastest;
  }

 private:
  struct Finalist {
    size_t index;  ///< Among the observations.
    DevicePlan plan;
    RunnerPointer runner;
  };

  double score_of(const Finalist& finalist) const {
    return observations_[finalist.index].seconds / (finalist.plan.choices.empty() ? 1 : kClearGain);
  }

  void rank_finalists() {
    if (finalists_.size() > 1 && score_of(finalists_[1]) < score_of(finalists_[0])) {
      std::swap(finalists_[0], finalists_[1]);
    }
  }

  /// The machine's speed drifts, so two that are anywhere near are timed again, turn and turn
  /// about.
  void hold_playoff() {
    constexpr int kRounds = 2;
    constexpr double kNear = 2.5;
    for (int round = 0;
         round < kRounds && !cancellation_.is_half_spent() && finalists_.size() > 1 &&
         score_of(finalists_[1]) < kNear * score_of(finalists_[0]);
         ++round) {
      for (const Finalist& finalist : finalists_) {
        double& seconds = observations_[finalist.index].seconds;
        const auto time = [&] {
          seconds = std::min(seconds, time_whole_run(*finalist.runner, inputs_, cancellation_));
        };
        if (!unless_it_fails(finalist.plan.list[0], false, time)) {
          seconds = HUGE_VAL;
        }
      }
      rank_finalists();
    }
  }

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
    if (Clock::now() > deadline_ || cancellation_.is_half_spent() ||
        std::ranges::any_of(observations_, is_same)) {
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

  bool attempt(const DevicePlan& plan, const std::string& name, bool is_last) {
    RunnerPointer runner;
    const auto time = [&] {
      observations_.push_back(time_runner(*runner, inputs_, cancellation_));
    };
    if (!unless_it_fails(
            name, is_last, [&] { runner = compile_(plan); }, /*has_inputs=*/false) ||
        !unless_it_fails(name, is_last, time)) {
      return false;
    }
    const Finalist entrant{observations_.size() - 1, plan, runner};
    if (finalists_.size() < 2) {
      finalists_.push_back(entrant);
    } else if (score_of(entrant) < score_of(finalists_[1])) {
      finalists_[1] = entrant;
    }
    rank_finalists();
    return true;
  }

  /// A failure is only a notice, unless the inputs are at fault or no other device is left.
  bool unless_it_fails(const std::string& name, bool is_last, const std::function<void()>& action,
                       bool has_inputs = true) {
    try {
      action();
      return true;
    } catch (const Error& error) {
      const bool is_bad_input = has_inputs && error.status() == HXR_ERROR_INVALID;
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
    has_failed_ = true;
    return false;
  }

  const std::function<RunnerPointer(const DevicePlan&)>& compile_;
  const Tensors& inputs_;
  const CancellationToken& cancellation_;

  std::vector<DevicePlan> singles_;        ///< Those that have run.
  std::vector<Observation> observations_;  ///< Theirs come first.
  DevicePlan best_single_;
  bool has_cpu_ = false;
  bool has_failed_ = false;
  TimePoint deadline_;
  std::vector<Finalist> finalists_;  ///< The two fastest, in order.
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
