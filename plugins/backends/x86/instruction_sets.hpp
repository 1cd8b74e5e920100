// The instruction sets that the backend is compiled for, and the choice among them.
#pragma once

#include <span>
#include <string_view>

#include "cpu/kernels.hpp"

namespace hexrun::x86 {

struct InstructionSet {
  std::string_view name;
  const cpu::Kernels* kernels;
  bool (*is_present)();
  bool is_proven;  ///< The project's tests have run on hardware that has it.
};

/// The fastest first. The last is plain scalar code, which every CPU has.
std::span<const InstructionSet> instruction_sets();

/// The first that this CPU has. One that is not proven must also agree with the last, or it is
/// passed over with a notice.
const InstructionSet& choose(std::span<const InstructionSet> candidates);

}  // namespace hexrun::x86
