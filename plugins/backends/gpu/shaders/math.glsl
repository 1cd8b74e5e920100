// The elementwise functions, with the reference's results for zeros, infinities and NaN, which
// GLSL leaves open. Booleans are the floats 0 and 1.

#define ZERO splat(0.0f)
#define ONE splat(1.0f)

vec4 or_nan(vec4 x, vec4 result) { return pick(is_nan(x), x, result); }

vec4 bounded(vec4 x, float low, float high) {
  return or_nan(x, min(max(x, splat(low)), splat(high)));
}

vec4 with_sign_of(vec4 x, vec4 magnitude) { return pick(lessThan(x, ZERO), -magnitude, magnitude); }

vec4 exponential(vec4 x) { return or_nan(x, exp(x)); }

vec4 sigmoid(vec4 x) { return ONE / (ONE + exponential(-x)); }

vec4 logarithm(vec4 x) {
  vec4 result = pick(is_finite(x), log(x), x);
  return pick(lessThan(x, ZERO), splat(NAN), pick(equal(x, ZERO), splat(-INFINITY), result));
}

// Near 0 the difference cancels, so a series is used.
vec4 hyperbolic_tangent(vec4 x) {
  vec4 square = x * x;
  vec4 series = x * (1.0f + square * (-1.0f / 3.0f + square * (2.0f / 15.0f)));
  vec4 power = exponential(-2.0f * abs(x));
  return pick(lessThan(square, splat(0.01f)), series, with_sign_of(x, (ONE - power) / (ONE + power)));
}

// Formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7, and a series near 0.
vec4 error_function(vec4 x) {
  vec4 square = x * x;
  vec4 series = 1.12837917f * x * (1.0f + square * (-1.0f / 3.0f + square * 0.1f));
  vec4 t = ONE / (ONE + 0.3275911f * abs(x));
  vec4 tail = t * (0.254829592f +
                   t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
  return pick(lessThan(square, splat(0.02f)), series, with_sign_of(x, ONE - tail * exponential(-square)));
}

// A driver's quotient may be off in its last bits, which a floor would show if it is whole.
vec4 quotient(vec4 x, vec4 y) {
  vec4 rough = x / y;
  vec4 whole = roundEven(rough);
  return pick(equal(whole * y, x), whole, rough);
}

// Whole exponents under 32 are done by squaring, so that a result is exact if it can be.
vec4 raised(vec4 base, vec4 exponent) {
  vec4 size = abs(base);
  vec4 product = ONE;
  vec4 square = size;
  vec4 left = abs(exponent);
  vec4 used = ZERO;
  UNROLL
  for (int bit = 1; bit < 32; bit *= 2) {
    vec4 rest = floor(left * 0.5f);
    product = pick(lessThan(rest + rest, floor(left)), product * square, product);
    used += (floor(left) - rest - rest) * float(bit);
    square *= square;
    left = rest;
  }
  vec4 result = pick(equal(size, ONE), ONE, exponential(exponent * logarithm(size)));
  result = pick(equal(used, exponent), product, result);
  vec4 halved = exponent * 0.5f;
  vec4 of_negative = pick(equal(floor(halved), halved), result, -result);
  vec4 of_fraction = pick(is_finite(logarithm(size)), splat(NAN), result);
  of_negative = pick(equal(floor(exponent), exponent), of_negative, of_fraction);
  return pick(equal(exponent, ZERO), ONE, pick(has_sign(base), of_negative, result));
}

vec4 rounded_away(vec4 x) {
  vec4 whole = trunc(x);
  return pick(lessThanEqual(splat(0.5f), abs(x - whole)), whole + with_sign_of(x, ONE), whole);
}

// For the OPs that a reduction can use.
vec4 combine(int op, vec4 x, vec4 y) {
  switch (op) {
    case OP_ADD: return x + y;
    case OP_MUL: return x * y;
    case OP_MAX: return or_nan(x, or_nan(y, max(x, y)));
    default:     return or_nan(x, or_nan(y, min(x, y)));
  }
}

// A float sum of many terms drifts, so this one is kept in two levels.
STRUCT(Sum) {
  vec4 blocks;
  vec4 recent;
  int terms;
};

Sum empty_sum() {
  Sum sum;
  sum.blocks = ZERO;
  sum.recent = ZERO;
  sum.terms = 0;
  return sum;
}

Sum with_term(Sum sum, vec4 term) {
  sum.recent += term;
  if (++sum.terms == 256) {
    sum.blocks += sum.recent;
    sum.recent = ZERO;
    sum.terms = 0;
  }
  return sum;
}

vec4 total_of(Sum sum) { return sum.blocks + sum.recent; }

vec4 apply(Instruction instruction, vec4 x, vec4 y) {
  float alpha = instruction.alpha;
  float beta = instruction.beta;
  switch (instruction.op) {
    case OP_CLAMP:        return bounded(x, alpha, beta);
    case OP_SUB:          return x - y;
    case OP_DIV:          return quotient(x, y);
    case OP_POW:          return raised(x, y);
    case OP_EQUAL:        return pick(equal(x, y), ONE, ZERO);
    case OP_LESS:         return pick(lessThan(x, y), ONE, ZERO);
    case OP_LESS_EQUAL:   return pick(lessThanEqual(x, y), ONE, ZERO);
    case OP_NOT_ZERO:     return pick(equal(x, ZERO), ZERO, ONE);
    case OP_PRELU:        return pick(lessThan(x, ZERO), x * y, x);
    case OP_ABS:          return abs(x);
    case OP_FLOOR:        return floor(x);
    case OP_CEIL:         return ceil(x);
    case OP_ROUND:        return roundEven(x);
    case OP_ROUND_AWAY:   return rounded_away(x);
    case OP_SQRT:         return pick(lessThan(x, ZERO), splat(NAN), sqrt(x));
    case OP_EXP:          return exponential(x);
    case OP_LOG:          return logarithm(x);
    case OP_ERF:          return error_function(x);
    case OP_TANH:         return hyperbolic_tangent(x);
    case OP_SIGMOID:      return sigmoid(x);
    case OP_SILU:         return x * sigmoid(x);
    case OP_GELU:         return x * (0.5f + 0.5f * error_function(x * 0.70710678f));
    case OP_GELU_TANH:    return x * sigmoid(x * (1.59576912f + 0.07135482f * x * x));
    case OP_HARD_SIGMOID: return bounded(x * alpha + beta, 0.0f, 1.0f);
    case OP_HARD_SWISH:   return x * bounded(x * alpha + beta, 0.0f, 1.0f);
    default:              return combine(instruction.op, x, y);
  }
}
