#include "fpga/sim/simulator.hpp"

#include <algorithm>

#include "Vengine.h"
#include "hexrun/error.hpp"
#include "hexrun/sdk/cache_line.hpp"

namespace hexrun::fpga {
namespace {

using sdk::kCacheLineBytes;

constexpr int kSliceCycles = 20'000;
constexpr int kResetCycles = 16;
constexpr int kLongestAccess = 1000;
constexpr int kRandomBits = 2;  // Verilator's code for such an initial state.

}  // namespace

Simulator::Bytes Simulator::zeros(size_t size) {
  Bytes bytes(static_cast<int8_t*>(std::calloc(size, 1)), std::free);
  if (!bytes) {
    throw std::bad_alloc();
  }
  return bytes;
}

Simulator::Simulator(size_t memory_bytes, SimulatedMemory::Settings settings)
    : size_(memory_bytes),
      cpu_copy_(zeros(size_)),
      engine_copy_(zeros(size_)),
      dram_({engine_copy_.get(), size_}, kBusAddress, settings),
      stalls_(settings.stall_seed != 0),
      random_(settings.stall_seed),
      context_(std::make_unique<VerilatedContext>()) {
  context_->threads(1);
  context_->randReset(kRandomBits);
  context_->randSeed(static_cast<int>(random_()));
  pins_ = std::make_unique<Vengine>(context_.get());
  Vengine& pins = *pins_;
  pins.s_axi_awvalid = pins.s_axi_wvalid = pins.s_axi_arvalid = 0;
  pins.s_axi_bready = pins.s_axi_rready = pins.m_axi_rvalid = pins.m_axi_bvalid = 0;
  pins.aresetn = 0;
  for (int cycle = 0; cycle < kResetCycles; ++cycle) {
    clock();
  }
  pins.aresetn = 1;
}

Simulator::~Simulator() = default;

void Simulator::clock() {
  pins_->aclk = 0;
  pins_->eval();
  pins_->aclk = 1;
  pins_->eval();
}

void Simulator::tick() {
  dram_.serve(*pins_);
  clock();
}

bool Simulator::hesitates() { return stalls_ && random_() / 256 % 2 == 0; }

uint32_t Simulator::read(hxr::Register address) {
  Vengine& pins = *pins_;
  pins.s_axi_araddr = address;
  pins.s_axi_arvalid = 1;
  for (int cycle = 0; cycle < kLongestAccess; ++cycle) {
    pins.s_axi_rready = !hesitates();
    const bool is_taken = pins.s_axi_arready;
    const bool is_answered = pins.s_axi_rvalid && pins.s_axi_rready;
    const uint32_t value = pins.s_axi_rdata;
    tick();
    pins.s_axi_arvalid = pins.s_axi_arvalid && !is_taken;
    if (is_answered) {
      return value;
    }
  }
  fail(HXR_ERROR_DEVICE, "the engine does not answer a read of its registers");
}

void Simulator::write(hxr::Register address, uint32_t value) {
  Vengine& pins = *pins_;
  pins.s_axi_awaddr = address;
  pins.s_axi_wdata = value;
  pins.s_axi_wstrb = 0xf;
  bool has_address = false;
  bool has_data = false;
  for (int cycle = 0; cycle < kLongestAccess; ++cycle) {
    pins.s_axi_awvalid = !has_address && (pins.s_axi_awvalid || !hesitates());
    pins.s_axi_wvalid = !has_data && (pins.s_axi_wvalid || !hesitates());
    pins.s_axi_bready = !hesitates();
    has_address = has_address || (pins.s_axi_awvalid && pins.s_axi_awready);
    has_data = has_data || (pins.s_axi_wvalid && pins.s_axi_wready);
    const bool is_answered = pins.s_axi_bvalid && pins.s_axi_bready && pins.s_axi_bresp == 0;
    tick();
    if (is_answered) {
      return;
    }
  }
  fail(HXR_ERROR_DEVICE, "the engine does not accept a write to its registers");
}

void Simulator::sync(const Bytes& from, const Bytes& to, size_t offset, size_t bytes) const {
  const size_t begin = offset / kCacheLineBytes * kCacheLineBytes;
  const size_t end = (offset + bytes + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
  std::copy(from.get() + begin, from.get() + std::min(end, size_), to.get() + begin);
}

void Simulator::sync_to_device(size_t offset, size_t bytes) {
  sync(cpu_copy_, engine_copy_, offset, bytes);
}

void Simulator::sync_to_cpu(size_t offset, size_t bytes) {
  sync(engine_copy_, cpu_copy_, offset, bytes);
}

void Simulator::wait() {
  for (int cycle = 0; cycle < kSliceCycles && !pins_->irq; ++cycle) {
    tick();
  }
}

}  // namespace hexrun::fpga
