// The FPGA backend, as `sdk::BackendAdapter` wants it.
#pragma once

#include "fpga/compiler/planner.hpp"
#include "fpga/compiler/support.hpp"

namespace hexrun::fpga {

class Program;
class Instance;

class Device {
 public:
  using Program = fpga::Program;
  using Instance = fpga::Instance;

  /// The simulator takes the options `bytes_per_cycle`, `memory_mb` and `stalls`.
  explicit Device(const sdk::DeviceConfig& config);

  static std::vector<sdk::DeviceInfo> enumerate();
  static bool knows(std::string_view domain, const hxr_op& op) { return fpga::knows(domain, op); }
  static void supports(Node node) { check_support(node); }

  static const char* target();

  /// Gives a notice for every few seconds of simulation. Call it with the driver reserved.
  void show_progress(Node node) const;

  std::string name;
  std::shared_ptr<Driver> driver;
  bool fuses;

 private:
  mutable uint64_t notices_ = 0;
};

class Program {
 public:
  Program(const Device& owner, sdk::Graph partition, std::optional<sdk::BlobReader> blob = {});

  /// Writes each layer's packed weights and, if the shapes are fixed, each job's commands.
  void save(sdk::BlobWriter writer) const;

  const Device& device;
  sdk::Graph graph;
  std::optional<sdk::BlobReader> commands;  ///< What follows the weights in its blob.
  std::vector<Layer> layers;
  Constants constants;
};

class Instance {
 public:
  Instance(const Program& program, sdk::Shapes shapes)
      : device_(program.device),
        plan_(make_plan(program.graph, program.layers, program.constants, shapes)) {
    if (program.commands && !program.commands->has_ended()) {
      plan_.load(*program.commands);
    }
  }

  size_t scratch_bytes() const { return plan_.scratch_bytes(); }

  void run(sdk::Call call) {
    plan_.run(*device_.driver, call, [&](Node node) { device_.show_progress(node); });
  }

 private:
  const Device& device_;
  Plan plan_;
};

}  // namespace hexrun::fpga
