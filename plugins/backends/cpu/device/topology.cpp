#include "cpu/device/topology.hpp"

#include <cpuinfo.h>

#include <algorithm>
#include <fstream>

#include "cpu/runtime/parallel.hpp"

namespace hexrun::cpu {

bool has_cpuinfo() {
  static const bool is_initialized = cpuinfo_initialize();
  return is_initialized;
}

int64_t l2_cache_bytes() {
  constexpr int64_t kUsualBytes = 512 << 10;
  if (!has_cpuinfo()) {
    return kUsualBytes;
  }
  // An x86 core reports its caches. An ARM core does not, so cpuinfo looks them up by the core's
  // model, and only guesses for a model that it does not know. It lists the big cores first.
  const cpuinfo_processor& first = *cpuinfo_get_processor(0);
  const bool is_guess = !CPUINFO_ARCH_X86_64 && first.core->uarch == cpuinfo_uarch_unknown;
  const bool is_known = first.cache.l2 != nullptr && first.cache.l2->size > 0 && !is_guess;
  return is_known ? first.cache.l2->size : kUsualBytes;
}

// Debian 12's cpuinfo does not know the later cores by name, so this reads the family.
bool gains_by_fast_gemm([[maybe_unused]] int64_t lanes) {
#if CPUINFO_ARCH_X86_64
  constexpr uint32_t kZen3And4Family = 0x19;
  constexpr int64_t kAvx2Lanes = 8;
  const cpuinfo_core* core = has_cpuinfo() ? cpuinfo_get_core(0) : nullptr;
  if (core == nullptr || core->vendor != cpuinfo_vendor_amd) {
    return false;
  }
  const uint32_t family = (core->cpuid >> 8 & 0xF) + (core->cpuid >> 20 & 0xFF);
  return family == kZen3And4Family || (family > kZen3And4Family && lanes == kAvx2Lanes);
#else
  return false;
#endif
}

// cpuinfo tells the kinds of core apart, but not their speeds: a little core does about half as
// much in a cycle, so its frequency says too little. Linux's scheduler publishes its own figure.
std::vector<int64_t> core_capacities() {
  std::vector<int64_t> capacities;
  const uint32_t count = has_cpuinfo() ? cpuinfo_get_processors_count() : 0;
  for (uint32_t index = 0; index < count; ++index) {
    const int id = cpuinfo_get_processor(index)->linux_id;
    int64_t capacity = 0;
    std::ifstream(text("/sys/devices/system/cpu/cpu", id, "/cpu_capacity")) >> capacity;
    if (capacity <= 0) {
      break;
    }
    capacities.push_back(capacity);
  }
  return capacities;
}

// The other threads wait for a slow core's last task. With this many tasks, that takes at most half
// as long as a fast core takes for its whole share.
int64_t min_tasks_per_thread(std::span<const int64_t> capacities) {
  constexpr int64_t kMaxTasks = 16;
  if (capacities.empty()) {
    return 1;
  }
  const auto [slowest, fastest] = std::ranges::minmax(capacities);
  return slowest == fastest ? 1 : std::min(2 * divide_up(fastest, slowest), kMaxTasks);
}

}  // namespace hexrun::cpu
