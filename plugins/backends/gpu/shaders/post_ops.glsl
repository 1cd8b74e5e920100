// The epilogue of every shader that computes floats: it applies the dispatch's post-ops to one vec4
// of the result, and stores it.
//
// The opcodes and the sources are constants of the pipeline. So the driver unrolls the loop below
// and folds its branches, which leaves only each step's own arithmetic.
#include "post_ops.h"
#include "tensors.glsl"
#include "math.glsl"
#ifdef HAS_PERIODIC_POST_OPS
#include "periodic.glsl"
#endif
#include "activations.glsl"

CONSTANT(NUM_POST_OPS, 0);
CONSTANT(OPCODE_0, 0); CONSTANT(SOURCE_0, -1);
CONSTANT(OPCODE_1, 0); CONSTANT(SOURCE_1, -1);
CONSTANT(OPCODE_2, 0); CONSTANT(SOURCE_2, -1);
CONSTANT(OPCODE_3, 0); CONSTANT(SOURCE_3, -1);
CONSTANT(OPCODE_4, 0); CONSTANT(SOURCE_4, -1);
CONSTANT(OPCODE_5, 0); CONSTANT(SOURCE_5, -1);
CONSTANT(OPCODE_6, 0); CONSTANT(SOURCE_6, -1);
CONSTANT(OPCODE_7, 0); CONSTANT(SOURCE_7, -1);
CONSTANT(OPCODE_8, 0); CONSTANT(SOURCE_8, -1);
CONSTANT(OPCODE_9, 0); CONSTANT(SOURCE_9, -1);

// Bit i is set if the running value is the right operand of step i, and its source the left one.
CONSTANT(SWAPPED, 0);

#define OF_STEP(name, i) \
  (i < 6 ? OF_SLOT(name, i) : i == 6 ? name##6 : i == 7 ? name##7 : i == 8 ? name##8 : name##9)

INLINE vec4 apply_binary(int opcode, vec4 x, vec4 y) {
  switch (opcode) {
    case OP_SUB:        return x - y;
    case OP_DIV:        return divide(x, y);
    case OP_POW:        return power_of(x, y);
    case OP_EQUAL:      return where(equal(x, y), ONE, ZERO);
    case OP_LESS:       return where(lessThan(x, y), ONE, ZERO);
    case OP_LESS_EQUAL: return where(lessThanEqual(x, y), ONE, ZERO);
    case OP_NOT_ZERO:   return where(equal(x, ZERO), ZERO, ONE);
    case OP_PRELU:      return where(lessThan(x, ZERO), x * y, x);
    case OP_ABS:        return abs(x);
    case OP_FLOOR:      return floor(x);
    case OP_CEIL:       return ceil(x);
    case OP_ROUND:      return roundEven(x);
    case OP_ROUND_AWAY: return round_ties_away(x);
    case OP_SQRT:       return where(lessThan(x, ZERO), splat(NAN), sqrt(x));
    case OP_EXP:        return exponential(x);
    case OP_LOG:        return logarithm(x);
    case OP_ERF:        return error_function(x);
    case OP_EXPM1:      return exp_minus_one(x);
    case OP_LOG1P:      return log_of_one_plus(x);
#ifdef HAS_PERIODIC_POST_OPS
    case OP_SIN:        return sine(x);
    case OP_COS:        return cosine(x);
    case OP_MOD:        return floored_remainder(x, y);
    case OP_ATAN2:      return arctangent(x, y);
#endif
    default:            return combine(opcode, x, y);
  }
}

INLINE vec4 apply_ternary(int opcode, vec4 x, vec4 y, vec4 z) {
  switch (opcode) {
    case OP_SELECT:      return where(equal(x, ZERO), z, y);
    case OP_QUANTIZE_U8: return quantize(x, y, z, 0.0f);
    case OP_QUANTIZE_I8: return quantize(x, y, z, -128.0f);
    default:             return (x - z) * y;
  }
}

INLINE vec4 apply_post_op(Bindings io, int step_number, Index at, vec4 value) {
  int opcode = OF_STEP(OPCODE_, step_number);
  int source = OF_STEP(SOURCE_, step_number);
  Scalars scalars = launch.post_ops[step_number];
  if (opcode >= OP_FIRST_ACTIVATION) {
    return activate(opcode - OP_FIRST_ACTIVATION, value, scalars.alpha, scalars.beta);
  }
  vec4 other = source >= 0 ? load(io, source, at)
                           : source == SOURCE_SELF ? value : splat(scalars.alpha);
  if (opcode >= OP_SELECT) {
    vec4 third = source > 0 ? load(io, source - 1, at) : splat(scalars.beta);
    return apply_ternary(opcode, value, other, third);
  }
  bool is_swapped = (SWAPPED >> step_number & 1) != 0;
  return apply_binary(opcode, is_swapped ? other : value, is_swapped ? value : other);
}

INLINE vec4 with_post_ops(Bindings io, Index at, vec4 value) {
  REPEAT(i, NUM_POST_OPS, value = apply_post_op(io, i, at, value))
  return value;
}

INLINE void store_with_post_ops(Bindings io, Index at, vec4 value) {
  store(io, at, with_post_ops(io, at, value));
}
