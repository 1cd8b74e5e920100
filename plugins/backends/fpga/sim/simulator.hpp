// The Verilated engine, driven only through its pins. Every register starts with random bits, and
// the CPU's copy of the memory is apart from the engine's, as behind a cache.
#pragma once

#include <cstdlib>
#include <memory>

#include "fpga/driver/transport.hpp"
#include "fpga/sim/memory.hpp"

class VerilatedContext;

namespace hexrun::fpga {

class Simulator : public Transport {
 public:
  /// The stalls' seed also chooses the initial state.
  Simulator(size_t memory_bytes, SimulatedMemory::Settings settings);
  ~Simulator() override;

  uint32_t read(hxr::Register address) override;
  void write(hxr::Register address, uint32_t value) override;
  std::span<int8_t> memory() override { return {cpu_copy_.get(), size_}; }
  uint64_t bus_address() const override { return kBusAddress; }
  void sync_to_device(size_t offset, size_t bytes) override;
  void sync_to_cpu(size_t offset, size_t bytes) override;
  void wait() override;

  SimulatedMemory::Faults& faults() { return dram_.faults; }

 private:
  static constexpr uint32_t kBusAddress = 0x1000'3000;

  /// From `calloc`, so that pages cost nothing until they are used.
  using Bytes = std::unique_ptr<int8_t, decltype(&std::free)>;

  static Bytes zeros(size_t size);
  void sync(const Bytes& from, const Bytes& to, size_t offset, size_t bytes) const;
  void clock();
  void tick();

  /// Whether the register bus holds back this cycle.
  bool hesitates();

  size_t size_;
  Bytes cpu_copy_;
  Bytes engine_copy_;
  SimulatedMemory dram_;
  bool stalls_;
  std::minstd_rand random_;
  std::unique_ptr<VerilatedContext> context_;
  std::unique_ptr<Vengine> pins_;
};

}  // namespace hexrun::fpga
