// The CPU backend, but for the micro-kernels, which each architecture's plugin brings.
#pragma once

#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {

class Program;
class Instance;

/// With `enumerate`, a subclass suits `sdk::BackendAdapter`.
class Device {
 public:
  using Program = cpu::Program;
  using Instance = cpu::Instance;

  /// The options `cache_kb` and `least_tasks` override those of `Machine`.
  explicit Device(const sdk::DeviceConfig& config);

  /// Of this CPU, under that name.
  static sdk::DeviceInfo describe(const char* name);

  static bool knows(std::string_view domain, const hxr_op& op);
  static void supports(Node node);

  const Machine& machine() const { return machine_; }

 private:
  Machine machine_;
};

/// A partition's nodes, fused into operations with packed weights.
class Program {
 public:
  Program(const Device& device, sdk::Graph graph);

  Plan plan(sdk::Shapes shapes) const;
  std::byte* constant(size_t id) const { return static_cast<std::byte*>(constants_[id].data); }

 private:
  struct Unit {
    std::vector<const hxr_node*> nodes;
    Operation operation;
  };

  const Machine& machine_;
  sdk::Graph graph_;
  std::vector<Unit> units_;
  std::vector<sdk::Constant> constants_;
};

class Instance {
 public:
  Instance(const Program& program, sdk::Shapes shapes);

  size_t scratch_bytes() const {
    return plan_.arena_bytes + num_workers() * plan_.worker_floats * sizeof(float);
  }
  void run(sdk::Call call);

 private:
  std::byte* address_of(const Buffer& buffer, sdk::Call call) const;

  const Program& program_;
  Plan plan_;

  std::vector<std::byte*> addresses_;
};

}  // namespace hexrun::cpu
