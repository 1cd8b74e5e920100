// The plain runner: one graph, compiled for one list of devices.
#pragma once

#include "runners/runner.hpp"
#include "runtime/executable.hpp"

namespace hexrun::core {

/// `Runner` describes these two. `origin` is of the devices' opening.
size_t capacity_of(const CompileOptions& options);
void check_not_forked(const CompileOptions& options, const ProcessOrigin& origin);

class DeviceRunner : public Runner {
 public:
  /// Make it within the session's threads.
  DeviceRunner(std::unique_ptr<Graph> graph, CompileOptions options, DeviceChoices choices = {});

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) const override {
    return executable_.run(inputs, context);
  }

  void explain(const Tensors& inputs, RunObserver& observer) const override;
  Tensors output_types() const override { return executable_.output_types(); }
  void check_not_forked() const override { core::check_not_forked(options_, origin_); }
  size_t capacity() const override { return capacity_of(options_); }

  const CompileOptions& options() const { return options_; }

 private:
  CompileOptions options_;
  Executable executable_;
  ProcessOrigin origin_;
};

}  // namespace hexrun::core
