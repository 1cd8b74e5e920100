// A graph, compiled as far as its ranks and constants are known at load: a static prefix, and after
// it any branches, loops and deferred subgraphs. `passes/deferral.hpp` describes those parts.
#pragma once

#include "runtime/control_flow.hpp"
#include "runtime/request.hpp"

namespace hexrun::core {

class Executable {
 public:
  /// Make it within the session's threads. `options` must outlive it. `depth` is as for
  /// `split_off_deferred`. The choices are for the static prefix.
  Executable(std::unique_ptr<Graph> graph, const CompileOptions& options, size_t depth = 0,
             const DeviceChoices& choices = {});

  /// Any number of runs may overlap.
  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const;

  /// As far as they are known at load. One that only a run gives is absent.
  Tensors output_types() const;

  /// Tells the observer what can be said without running. `inputs` may be empty. If a device
  /// refuses their shapes, this tells nothing, and throws DeviceLost.
  void explain(const Tensors& inputs, RunObserver& observer) const;

 private:
  template <class Runnable>
  struct Part {
    std::unique_ptr<const Runnable> runnable;
    ResultIndices inputs;
  };

  Task<Tensors> run_prefix(const Tensors& inputs, const RunContext& context) const;
  Task<Tensors> run_all_parts(const Tensors& inputs, const RunContext& context) const;

  const CompileOptions& options_;
  Schedule prefix_;
  std::vector<Part<ControlFlow>> controls_;
  std::vector<Part<DeferredGraph>> deferred_;
  size_t first_prefix_result_ = 0;

  mutable ForkSafeMutex requests_mutex_;
  mutable std::vector<std::unique_ptr<Request>> idle_requests_;
};

}  // namespace hexrun::core
