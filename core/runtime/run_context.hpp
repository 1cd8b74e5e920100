// What one run carries with it through every graph that it executes, and the interface through
// which reports and other diagnostics watch it.
#pragma once

#include "base/cancellation.hpp"
#include "base/run_queue.hpp"
#include "cost/forecast.hpp"
#include "ir/call.hpp"
#include "partition/schedule.hpp"

namespace hexrun::core {

/// One kernel's time in one run: a row of the profile.
struct KernelTiming {
  const Partition* partition;
  std::string kernel;
  std::vector<const Node*> nodes;  ///< The schedule's, not the partition's copies.
  TimePoint start;                 ///< Taken to be when the one before it ended.
  std::chrono::nanoseconds duration;
  hxr_cycles cycles{};  ///< Zeros, unless the device counts them.
};

/// When a partition's inputs were ready, and when its device had it. In between, it was queued.
struct PartitionTiming {
  TimePoint ready;
  TimePoint start;
  TimePoint end;
};

struct Timings {
  bool is_profiled = false;
  std::vector<PartitionTiming> partitions;  ///< As the schedule's. Empty for `explain`.
  std::vector<KernelTiming> kernels;        ///< Those that backends record in a profiled run.
};

/// What one of several shared devices has done.
struct ShareReport {
  std::string device;
  size_t runs;
  bool is_in_rotation;
};

/// Is told what a run has done, or what `explain` finds. It is called from one thread at a time.
class RunObserver {
 public:
  virtual ~RunObserver() = default;

  /// `types` has a type for each value's id. The model's static prefix comes first.
  virtual void on_schedule(const Schedule& schedule, const Tensors& types,
                           const Timings& timings) = 0;

  /// The run has waited until now for others of its session to end.
  virtual void on_admitted() {}

  /// The run starts again, so what has been told so far does not count.
  virtual void on_restart() {}

  // The rest are for `explain`.

  /// Nodes that will be placed at the first run.
  virtual void on_deferred(const Graph& /*graph*/) {}

  /// How many requests have had to run again on other devices, and why the last did.
  virtual void on_failovers(size_t /*count*/, const std::string& /*last_cause*/) {}

  /// It is for the schedule that has just been told.
  virtual void on_forecast(const Forecast& /*forecast*/) {}

  virtual void on_share(const ShareReport& /*share*/) {}
};

/// Is told what the devices find in a run that tunes them. It is called from one thread at a time.
class TuningObserver {
 public:
  virtual ~TuningObserver() = default;

  /// The partition is about to run. Returns whether to tune it first.
  virtual bool on_partition(const Partition& partition) = 0;

  /// `hxr_tuner` describes these two.
  virtual void on_progress(size_t done, size_t total) = 0;
  virtual void on_tuned(const Partition& partition, const hxr_tuned_unit& unit) = 0;
};

/// Where the caller wants one of a graph's outputs. Neither wish need be met.
struct OutputPlace {
  bool may_stay = false;          ///< On the device that makes it.
  const Tensor* bound = nullptr;  ///< The caller's own memory.
};

struct RunContext {
  CancellationToken cancellation;
  Ticket ticket;
  bool profile = false;

  /// For the outputs of the outermost graph. It is empty for any other, and if there is no wish.
  std::span<const OutputPlace> places;

  /// Whether any graph may leave a cache on its device. The session fetches what should not stay.
  bool keeps_caches = false;

  bool may_fail_over = true;  ///< If not, the loss of a device throws DeviceLost.
  RunObserver* observer = nullptr;
  TuningObserver* tuning = nullptr;

  /// If it is set, each call of a backend is watched by what it returns.
  std::unique_ptr<CallMonitor> (*make_monitor)() = nullptr;

  size_t* iterations = nullptr;  ///< Of all its loops so far. Set by the first graph that has any.
  uint64_t iteration = 0;        ///< As `hxr_call` has it.
};

}  // namespace hexrun::core
