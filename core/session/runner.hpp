// A graph that is compiled for a session's devices.
//
// Most sessions have a `DeviceRunner` and nothing else. Two policies wrap that only where they are
// needed: `Failover` if a device is isolated or may refuse shapes, and `AutoDevice` for "auto".
#pragma once

#include "base/threads.hpp"
#include "runtime/compile_options.hpp"
#include "runtime/run_context.hpp"

namespace hexrun::core {

/// Any number of threads may use one at once. It enters the session's arena by itself, so call it
/// from outside that.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual Tensors run(const Tensors& inputs, const RunContext& context) const = 0;

  /// Tells the observer what can be said without running. `inputs` may be empty.
  virtual void explain(const Tensors& inputs, RunObserver& observer) const = 0;

  /// As far as they are known at load. One that only a run gives is absent.
  virtual Tensors output_types() const = 0;

  /// Throws if one of its devices has a driver that a fork has left behind.
  virtual void check_not_forked() const = 0;
};

struct RunnerOptions {
  DeviceRequest devices;
  CompileOptions compile;      ///< It has no devices yet.
  const ThreadArena* threads;  ///< It must outlive the runner.
};

}  // namespace hexrun::core
