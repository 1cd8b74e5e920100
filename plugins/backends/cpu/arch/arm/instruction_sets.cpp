// Compiles the multiplies for NEON and as plain code, and says which extensions the CPU has.
#include <cpuinfo.h>
#include <sys/auxv.h>

#include <array>

#include "cpu/device/instruction_set.hpp"
#include "cpu/device/topology.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/arch/arm/instruction_sets.cpp"
#include <hwy/foreach_target.h>

#include "cpu/arch/arm/gemm-inl.hpp"

#if HWY_ONCE

namespace hexrun::cpu {
namespace {

/// Cortex-A55 and A75 brought dot products and fp16 arithmetic together.
bool has_dotprod() {
  return has_cpuinfo() && cpuinfo_has_arm_neon_dot() && cpuinfo_has_arm_neon_fp16_arith();
}

/// Debian 12's cpuinfo, of June 2022, does not know i8mm. Linux reports it if every core has it.
bool has_i8mm() { return has_dotprod() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }

constexpr auto kInstructionSets = std::to_array<InstructionSet>({
    {"i8mm", &N_NEON::kI8mmKernels, has_i8mm, /*is_tested=*/false},
    {"dotprod", &N_NEON::kDotprodKernels, has_dotprod, /*is_tested=*/false},
    {"neon", &N_NEON::kNeonKernels, [] { return true; }, /*is_tested=*/false},
    {"plain", &kPlainKernels, [] { return true; }, /*is_tested=*/true},
});

}  // namespace

std::span<const InstructionSet> instruction_sets() { return kInstructionSets; }

}  // namespace hexrun::cpu

#endif
