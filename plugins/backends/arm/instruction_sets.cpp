// Compiles the micro-kernels for NEON and as plain code, and asks Linux what the CPU has.
#include <sys/auxv.h>

#include <array>

#include "cpu/instruction_set.hpp"

#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE_256 | HWY_SVE2 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "arm/instruction_sets.cpp"
#include <hwy/foreach_target.h>

#include "arm/products-inl.hpp"

#if HWY_ONCE

namespace hexrun::cpu {
namespace {

/// Cortex-A55 and A75 brought both together. Linux reports only what all the cores have.
bool has_dot_and_halves() {
  constexpr uint64_t kBoth = HWCAP_ASIMDDP | HWCAP_ASIMDHP;
  return (getauxval(AT_HWCAP) & kBoth) == kBoth;
}

bool has_i8mm() { return has_dot_and_halves() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }

constexpr std::array<InstructionSet, 4> kInstructionSets{{
    {"i8mm", &N_NEON::kMatrixKernels, has_i8mm, false},
    {"dotprod", &N_NEON::kDotKernels, has_dot_and_halves, false},
    {"neon", &N_NEON::kKernels, [] { return true; }, false},
    {"plain", &kPlainKernels, [] { return true; }, true},
}};

}  // namespace

std::span<const InstructionSet> instruction_sets() { return kInstructionSets; }

}  // namespace hexrun::cpu

#endif
