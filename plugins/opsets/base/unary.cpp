// The elementwise primitives of one input, other than the activations.
#include "unary.hpp"

#include <cmath>

namespace hexrun::base {

Ops unary_ops() {
  using enum Kind;
  using enum OpKind;
  return {
      unary<kNumber>(kNeg, [](auto x) { return -wrapping(x); }),
      unary<kNumber>(kAbs, [](auto x) { return x > 0 ? wrapping(x) : 0 - wrapping(x); }),
      unary<kFloat>(kFloor, [](double x) { return std::floor(x); }),
      unary<kFloat>(kCeil, [](double x) { return std::ceil(x); }),
      unary<kFloat>(kRound, [](double x) { return std::nearbyint(x); }),
      unary<kFloat>(kRoundAway, [](double x) { return std::round(x); }),
      unary<kFloat>(kSin, [](double x) { return std::sin(x); }),
      unary<kFloat>(kCos, [](double x) { return std::cos(x); }),
      unary<kFloat>(kSqrt, [](double x) { return std::sqrt(x); }),
      unary<kFloat>(kExp, [](double x) { return std::exp(x); }),
      unary<kFloat>(kExpm1, [](double x) { return std::expm1(x); }),
      unary<kFloat>(kLog1p, [](double x) { return std::log1p(x); }),
      unary<kFloat>(kLog, [](double x) { return std::log(x); }),
      unary<kFloat>(kErf, [](double x) { return std::erf(x); }),
      unary<kBool>(kNot, [](bool x) { return !x; }),
  };
}

}  // namespace hexrun::base
