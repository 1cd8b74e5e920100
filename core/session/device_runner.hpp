// The plain runner: one graph, compiled for one list of devices.
#pragma once

#include "runtime/executable.hpp"
#include "session/runner.hpp"

namespace hexrun::core {

class DeviceRunner : public Runner {
 public:
  /// Make it within `threads`.
  DeviceRunner(std::unique_ptr<Graph> graph, CompileOptions options, const ThreadArena& threads)
      : options_(std::move(options)), threads_(threads), executable_(std::move(graph), options_) {}

  Tensors run(const Tensors& inputs, const RunContext& context) const override;
  void explain(const Tensors& inputs, RunObserver& observer) const override;
  Tensors output_types() const override { return executable_.output_types(); }
  void check_not_forked() const override;

  const CompileOptions& options() const { return options_; }

 private:
  CompileOptions options_;
  const ThreadArena& threads_;
  Executable executable_;
  ProcessOrigin origin_;
};

}  // namespace hexrun::core
