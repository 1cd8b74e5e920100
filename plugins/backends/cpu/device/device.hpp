// The CPU backend as `sdk::BackendAdapter` wants it. Each architecture's plugin adds a name and the
// micro-kernels.
//
//   Device     chooses the instruction set, and says which nodes it takes
//   Program    fuses a partition's nodes into operations, and packs their weights, once
//   Instance   plans those operations for one set of shapes, and runs the plan
#pragma once

#include "cpu/device/blob.hpp"
#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

class Program;
class Instance;

/// A subclass adds `enumerate`.
class Device {
 public:
  using Program = cpu::Program;
  using Instance = cpu::Instance;

  /// The options `isa`, `cache_kb`, `least_tasks` and `fast_gemm` override what is found of the
  /// CPU.
  explicit Device(const sdk::DeviceConfig& config);

  /// Describes this CPU, under that name.
  static sdk::DeviceInfo describe(const char* name);

  static bool knows(std::string_view domain, const hxr_op& op);
  static void supports(Node node);

  const Machine& machine() const { return machine_; }
  const char* target() const { return target_.c_str(); }

 private:
  Machine machine_;
  std::string target_;
};

class Program {
 public:
  Program(const Device& device, sdk::Graph graph);
  Program(const Device& device, sdk::Graph graph, sdk::BlobReader blob);

  void save(sdk::BlobWriter writer) const {
    write_blob(archive_, machine_.kernels, graph_, writer);
  }

  Plan plan(sdk::Shapes shapes) const;
  void* constant(size_t value_id) const { return constants_[value_id].data; }

 private:
  void compile();

  const Machine& machine_;
  sdk::Graph graph_;
  Archive archive_;
  std::vector<FusedNodes> operations_;
  std::vector<sdk::Constant> constants_;
};

class Instance {
 public:
  Instance(const Program& program, sdk::Shapes shapes);

  size_t scratch_bytes() const {
    return plan_.arena_bytes + num_threads() * plan_.thread_scratch_bytes;
  }
  void run(sdk::Call call);

 private:
  using Fetched = std::vector<sdk::HostMemory<std::byte>>;

  void* address_of(const Buffer& buffer, sdk::Call call, Fetched& fetched) const;

  const Program& program_;
  Plan plan_;
  std::vector<size_t> callers_buffers_;  ///< The inputs and the outputs, among the plan's buffers.

  // These are kept from the last run.
  std::vector<Pointer> addresses_;
  const std::byte* scratch_ = nullptr;
};

}  // namespace hexrun::cpu
