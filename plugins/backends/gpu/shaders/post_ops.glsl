// The epilogue of every shader that computes floats: it applies the dispatch's post-ops to one vec4
// of the result, and stores it.
//
// The post-ops are data, which this file interprets, so one compiled shader serves every fusion.
// All threads take the same branches here, so there is no divergence.
#include "tensors.glsl"
#include "math.glsl"
#include "activations.glsl"

vec4 apply_post_op(PostOp post_op, vec4 x, vec4 y) {
  switch (post_op.opcode) {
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
    default:
      if (post_op.opcode >= OP_FIRST_ACTIVATION) {
        return activate(post_op.opcode - OP_FIRST_ACTIVATION, x, post_op.alpha, post_op.beta);
      }
      return combine(post_op.opcode, x, y);
  }
}

void store_with_post_ops(Bindings io, Index at, vec4 value) {
  NO_UNROLL for (int i = 0; i < params.num_post_ops; ++i) {
    PostOp post_op = params.post_ops[i];
    vec4 other = post_op.source == SOURCE_SELF ? value : splat(post_op.alpha);
    if (post_op.source >= 0) {
      other = load(io, post_op.source, at);
    }
    if (post_op.opcode == OP_SELECT) {
      // The running value is the condition, and the two branches are in consecutive slots.
      value = where(equal(value, ZERO), load(io, post_op.source + 1, at), other);
    } else {
      bool is_swapped = post_op.is_swapped != 0;
      value = apply_post_op(post_op, is_swapped ? other : value, is_swapped ? value : other);
    }
  }
  store(io, at, value);
}
