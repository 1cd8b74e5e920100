// Compiles the micro-kernels once for each instruction set.
//
// Only Highway's headers are used, and not its library, whose start-up measures the system's timer
// and so would delay every run. The tests for each set are therefore the compiler's.
#include <cpuid.h>

#include <array>

#include "cpu/instruction_set.hpp"

#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "x86/instruction_sets.cpp"
#include <hwy/foreach_target.h>

#include "x86/products-inl.hpp"

#if HWY_ONCE

namespace hexrun::cpu {
namespace {

bool has_sse4() { return __builtin_cpu_supports("sse4.2"); }

bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}

bool has_avx512_vnni() { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }

/// Not every compiler has a name for this bit.
bool has_avx2_vnni() {
  constexpr unsigned kAvxVnni = 1U << 4U;
  std::array<unsigned, 4> answer{};
  auto& [eax, ebx, ecx, edx] = answer;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 &&
         (eax & kAvxVnni) != 0;
}

constexpr std::array<InstructionSet, 6> kInstructionSets{{
    {"avx512-vnni", &N_AVX3::kVnniKernels, has_avx512_vnni, true},
    {"avx512", &N_AVX3::kKernels, has_avx512, true},
    {"avx2-vnni", &N_AVX2::kVnniKernels, has_avx2_vnni, false},
    {"avx2", &N_AVX2::kKernels, has_avx2, true},
    {"sse4", &N_SSE4::kKernels, has_sse4, true},
    {"plain", &kPlainKernels, [] { return true; }, true},
}};

}  // namespace

std::span<const InstructionSet> instruction_sets() { return kInstructionSets; }

}  // namespace hexrun::cpu

#endif
