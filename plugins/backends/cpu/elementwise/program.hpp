// Computes several elementwise functions in one pass over memory, by vectorised interpretation
// (Boncz, Zukowski and Nes, "MonetDB/X100", 2005):
//
//   for each tile of about a thousand elements
//     for each instruction
//       one call of a micro-kernel, from inputs or registers into a register
//
// A register is a buffer of one tile, so the results between the instructions stay in the
// first-level cache. The last instruction writes the output.
#pragma once

#include "cpu/elementwise/functions.hpp"

namespace hexrun::cpu {

class ElementProgram {
 public:
  /// Names an input of the program, or an instruction's result.
  using Slot = uint8_t;

  static constexpr size_t kMaxInputs = 7;
  static constexpr size_t kMaxInstructions = 24;
  static constexpr size_t kMaxRegisters = 6;

  /// The view may be smaller than the output, to which it is broadcast. A view that is added again
  /// has the same slot.
  Slot add_input(const View& view);

  Slot add_instruction(const ElementFunction& function, std::span<const Slot> operands);

  /// Whether the program is within the three limits above. One of a single instruction always is.
  bool fits() const;

  /// Adds the step that writes the last instruction's result. The name is for the profile.
  void plan(Planner& planner, const char* name, Value output) const;

 private:
  class Interpreter;

  struct Instruction {
    ElementFunction function;
    std::array<Slot, ElementFunction::kMaxOperands> operands;
    size_t result_register = 0;
  };

  /// The slots of the inputs come after those of the instructions.
  static constexpr Slot kFirstInput = kMaxInstructions;

  /// Returns the instructions with their registers, each of which is used again once it is dead.
  std::vector<Instruction> with_registers() const;

  std::vector<View> inputs_;
  std::vector<Instruction> instructions_;
};

}  // namespace hexrun::cpu
