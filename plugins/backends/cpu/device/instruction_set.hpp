// The instruction sets that a CPU backend is compiled for, and the choice among them.
#pragma once

#include <span>
#include <string_view>

#include "cpu/runtime/kernel_table.hpp"

namespace hexrun::cpu {

struct InstructionSet {
  std::string_view name;
  const Kernels* kernels;
  bool (*is_present)();

  /// The project's tests have run on hardware that has this set. Any other set must pass the self
  /// check before it is used.
  bool is_tested;
};

/// Each folder of `arch/` defines this. The fastest set is first, and the last is plain code that
/// any CPU runs.
std::span<const InstructionSet> instruction_sets();

/// Returns the first set that this CPU has. A set that fails the self check against the last one is
/// passed over, with a notice.
const InstructionSet& choose_instruction_set(std::span<const InstructionSet> candidates);

/// Returns the set of that name, which the CPU must have, and all the older ones.
std::span<const InstructionSet> instruction_sets_from(std::string_view name);

}  // namespace hexrun::cpu
