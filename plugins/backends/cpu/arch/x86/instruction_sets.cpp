// Compiles the multiplies once for each of x86's instruction sets, and says which the CPU has.
//
// Only Highway's headers are used, and not its library, whose start-up measures the system's timer
// and so would delay every run.
#include <cpuid.h>
#include <cpuinfo.h>

#include <array>

#include "cpu/device/instruction_set.hpp"
#include "cpu/device/topology.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/arch/x86/instruction_sets.cpp"
#include <hwy/foreach_target.h>

#include "cpu/arch/x86/gemm-inl.hpp"

#if HWY_ONCE

namespace hexrun::cpu {
namespace {

bool has_sse4() { return has_cpuinfo() && cpuinfo_has_x86_sse4_2(); }

bool has_avx2() {
  return has_sse4() && cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_bmi2();
}

bool has_avx512() {
  return has_avx2() && cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512vl() &&
         cpuinfo_has_x86_avx512dq() && cpuinfo_has_x86_avx512bw();
}

bool has_avx512_vnni() { return has_avx512() && cpuinfo_has_x86_avx512vnni(); }

/// Debian 12's cpuinfo, of June 2022, does not know AVX-VNNI. It is bit 4 of EAX in CPUID's leaf 7,
/// subleaf 1.
bool has_avx2_vnni() {
  constexpr unsigned kAvxVnni = 1U << 4U;
  std::array<unsigned, 4> answer{};
  auto& [eax, ebx, ecx, edx] = answer;
  return has_avx2() && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 &&
         (eax & kAvxVnni) != 0;
}

constexpr auto kInstructionSets = std::to_array<InstructionSet>({
    {"avx512-vnni", &N_AVX3::kVnniKernels, has_avx512_vnni, /*is_tested=*/true},
    {"avx512", &N_AVX3::kKernels, has_avx512, /*is_tested=*/true},
    {"avx2-vnni", &N_AVX2::kVnniKernels, has_avx2_vnni, /*is_tested=*/false},
    {"avx2", &N_AVX2::kKernels, has_avx2, /*is_tested=*/true},
    {"sse4", &N_SSE4::kKernels, has_sse4, /*is_tested=*/true},
    {"plain", &kPlainKernels, [] { return true; }, /*is_tested=*/true},
});

}  // namespace

std::span<const InstructionSet> instruction_sets() { return kInstructionSets; }

}  // namespace hexrun::cpu

#endif
