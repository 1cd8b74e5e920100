#include "cpu/self_check.hpp"
#include "hexrun/sdk/host.hpp"
#include "x86/instruction_sets.hpp"

namespace hexrun::x86 {

const InstructionSet& choose(std::span<const InstructionSet> candidates) {
  for (const InstructionSet& set : candidates) {
    if (!set.is_present()) {
      continue;
    }
    const auto faulty = set.is_proven
                            ? std::nullopt
                            : cpu::first_faulty_kernel(*set.kernels, *candidates.back().kernels);
    if (!faulty) {
      return set;
    }
    sdk::notice("the ", set.name, " kernel '", *faulty,
                "' failed its self-check, so x86 steps down "
                "to an older instruction set; please report this, with the CPU's name");
  }
  return candidates.back();
}

}  // namespace hexrun::x86
