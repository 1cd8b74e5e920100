// The CPU's caches and its big and little cores, from the cpuinfo library.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hexrun::cpu {

/// Initialises cpuinfo, once. Returns false if cpuinfo cannot describe this machine, as in a
/// sandbox without /proc and /sys, and then none of its other functions may be called.
bool has_cpuinfo();

/// The size of the second-level cache that a core sees, or 512 KB where that is unknown.
int64_t l2_cache_bytes();

/// Each core's speed, in any one unit. The list is empty if the system does not say.
std::vector<int64_t> core_capacities();

/// `Machine::min_tasks_per_thread`, for cores of these speeds.
int64_t min_tasks_per_thread(std::span<const int64_t> capacities);

/// Whether the fast GEMM can beat a plain one whose vectors have that many lanes. The core must
/// start two additions beside its two multiply-adds, as AMD's do since Zen 3. Its pipes must also
/// be no wider than the fast GEMM's vectors, which rules out AVX-512 from Zen 5.
bool gains_by_fast_gemm(int64_t lanes);

}  // namespace hexrun::cpu
