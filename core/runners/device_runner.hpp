// The plain runner: one graph, compiled for one list of devices.
#pragma once

#include "runners/runner.hpp"
#include "runtime/executable.hpp"

namespace hexrun::core {

class DeviceRunner : public Runner {
 public:
  /// Make it within the session's threads.
  DeviceRunner(std::unique_ptr<Graph> graph, CompileOptions options,
               const DeviceChoices& choices = {})
      : options_(std::move(options)), executable_(std::move(graph), options_, 0, choices) {}

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return executable_.run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override;
  Tensors output_types() const override { return executable_.output_types(); }
  void check_not_forked() const override;
  size_t capacity() const override;

  const CompileOptions& options() const { return options_; }

 private:
  CompileOptions options_;
  Executable executable_;
  ProcessOrigin origin_;
};

}  // namespace hexrun::core
