// The instruction sets that a CPU backend is compiled for, and the choice among them.
#pragma once

#include "cpu/kernels.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::cpu {

struct InstructionSet {
  std::string_view name;
  const Kernels* kernels;
  bool (*is_present)();
  bool is_proven;  ///< The project's tests have run on hardware that has it.
};

/// Each architecture defines this. The fastest is first, and the last is plain scalar code.
std::span<const InstructionSet> instruction_sets();

/// The first that this CPU has. One that is not proven must also agree with the last, or it is
/// passed over with a notice.
const InstructionSet& choose(std::span<const InstructionSet> candidates);

/// The option `isa` names the newest of `all` to use, which the CPU must have.
const InstructionSet& choose(std::span<const InstructionSet> all, const sdk::DeviceConfig& config);

}  // namespace hexrun::cpu
