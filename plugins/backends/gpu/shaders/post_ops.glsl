// Runs a task's chain on a quad, and stores it. The chain is data and every thread takes the same
// way through it, so one compiled kernel serves every fusion.
#include "tensors.glsl"
#include "math.glsl"

void finish(Launch k, Index at, vec4 value) {
  NO_UNROLL for (int i = 0; i < task.chain_length; ++i) {
    Instruction instruction = task.chain[i];
    vec4 other = instruction.source == SOURCE_SELF ? value : splat(instruction.alpha);
    if (instruction.source >= 0) {
      other = load(k, instruction.source, at);
    }
    if (instruction.op == OP_SELECT) {
      value = pick(equal(value, ZERO), load(k, instruction.source + 1, at), other);
    } else {
      bool is_swapped = instruction.is_swapped != 0;
      value = apply(instruction, is_swapped ? other : value, is_swapped ? value : other);
    }
  }
  store(k, at, value);
}
