// A graph that is compiled for a session's devices.
//
// Most sessions have a `DeviceRunner` and nothing else. Policies wrap that only where they are
// needed, and `compilation.cpp` says where that is.
#pragma once

#include "runtime/compile_options.hpp"
#include "runtime/run_context.hpp"

namespace hexrun::core {

/// Any number of threads may use one at once. It enters the session's threads by itself, so call it
/// from outside them.
class Runner {
 public:
  virtual ~Runner() = default;

  virtual Task<Tensors> run(const Tensors& inputs, const RunContext& context) const = 0;

  /// Tells the observer what can be said without running. `inputs` may be empty.
  virtual void explain(const Tensors& inputs, RunObserver& observer) const = 0;

  /// The same, with a forecast, for which it may run.
  virtual void predict(const Tensors& inputs, RunObserver& observer) const;

  /// As far as they are known at load. One that only a run gives is absent.
  virtual Tensors output_types() const = 0;

  /// Throws if one of its devices has a driver that a fork has left behind.
  virtual void check_not_forked() const = 0;

  /// How many runs at once keep all its devices busy.
  virtual size_t capacity() const = 0;
};

using RunnerPointer = std::shared_ptr<const Runner>;

/// Passes on to another runner all that a policy leaves as it is.
class RunnerWrapper : public Runner {
 public:
  explicit RunnerWrapper(RunnerPointer inner) : inner_(std::move(inner)) {}

  void explain(const Tensors& inputs, RunObserver& observer) const override {
    inner_->explain(inputs, observer);
  }

  Tensors output_types() const override { return inner_->output_types(); }
  void check_not_forked() const override { inner_->check_not_forked(); }
  size_t capacity() const override { return inner_->capacity(); }

 protected:
  RunnerPointer inner_;
};

struct RunnerOptions {
  DeviceRequest devices;
  CompileOptions compile;
  std::set<int64_t> buckets;  ///< The sizes of batch that the devices are given. Empty for any.
};

/// Compiles a graph for `options.compile.devices`, within the session's threads.
using CompileFor = RunnerPointer (*)(std::unique_ptr<Graph>, const RunnerOptions& options);

}  // namespace hexrun::core
