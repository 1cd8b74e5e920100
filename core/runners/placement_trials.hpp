// Finds the fastest placement of a model on several devices, for one size of input.
//
// It times each device by itself. Where that tells too little of a device, it also times a *probe*,
// which gives that device some scattered parts of the graph. It then fits the cost model, searches
// it, and times the winner, a few times over. The answer is the fastest that was really timed.
#pragma once

#include "cost/forecast.hpp"
#include "runners/runner.hpp"

namespace hexrun::core {

/// A way to compile a model.
struct DevicePlan {
  bool operator==(const DevicePlan&) const = default;

  std::vector<std::string> list;     ///< Devices, in order of preference.
  std::vector<std::string> choices;  ///< As `DeviceChoices::devices`.
};

struct FastestPlan {
  DevicePlan plan;
  RunnerPointer runner;
  Forecast forecast;
  std::string devices;  ///< Such as "npu:0 for 32 nodes and x86 for 24".
  std::string times;    ///< Of the plan, and of each device alone.
  bool is_final;        ///< No device has failed, and so none may do better another time.
};

/// `singles` has a plan for each device, of which the CPU's is first. A device that fails is left
/// out with a notice, unless it is the last.
FastestPlan find_fastest_plan(const std::vector<DevicePlan>& singles,
                              const std::function<RunnerPointer(const DevicePlan&)>& compile,
                              const Tensors& inputs, const CancellationToken& cancellation);

}  // namespace hexrun::core
