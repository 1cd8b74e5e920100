// The XPU backend, as `sdk::BackendAdapter` wants it.
#pragma once

#include <list>

#include "xpu/compiler/operators.hpp"
#include "xpu/compiler/plan.hpp"

namespace hexrun::xpu {

class Program;
class Instance;

class Device {
 public:
  using Program = xpu::Program;
  using Instance = xpu::Instance;

  /// A card tests itself here. The option `xre5=1` lets it use a runtime whose constants are
  /// unconfirmed.
  explicit Device(const sdk::DeviceConfig& config);

  static std::vector<sdk::DeviceInfo> enumerate();
  static bool knows(std::string_view domain, const hxr_op& op) { return xpu::knows(domain, op); }
  void supports(Node node) const { check_support(*engine, node); }

  /// Calls `work` with memory that no other run is using, and that is kept for the next.
  void with_arena(size_t bytes, const std::function<void(std::byte*)>& work) const;

  std::unique_ptr<Engine> engine;
  bool fuses;

 private:
  struct Arena {
    std::shared_ptr<std::byte> memory;
    size_t bytes = 0;
  };

  mutable std::mutex mutex_;
  mutable std::list<Arena> idle_;
};

class Program {
 public:
  Program(const Device& owner, sdk::Graph partition);

  /// Returns the backbones, which `hexrun explain` lists.
  std::vector<sdk::NamedUnit> named_units() const;

  const Device& device;
  sdk::Graph graph;
  std::vector<Unit> units;
  Constants constants;
};

class Instance {
 public:
  Instance(const Program& program, sdk::Shapes shapes)
      : program_(program), plan_(program.graph, program.units, program.constants, shapes) {}

  static size_t scratch_bytes() { return 0; }
  void run(sdk::Call call) const;

 private:
  void run_in(std::byte* arena, sdk::Call call) const;

  const Program& program_;
  Plan plan_;
};

}  // namespace hexrun::xpu
