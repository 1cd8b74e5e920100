// Elementwise primitives of one input.
#include <cmath>

#include "checks.hpp"
#include "convert.hpp"

namespace hexrun::base {
namespace {

template <Kind K, class Function>
void map_elements(Call call, const Function& function) {
  map_chunks(call.input(0), call.output(), [&](const TensorView& from, const TensorView& to) {
    dispatch<K>(from.dtype, [&]<class T>(T) {
      std::ranges::transform(from.elements<const T>(), to.elements<T>().begin(),
                             [&](T x) { return static_cast<T>(function(x)); });
    });
  });
}

template <Kind K, class Function>
Op unary(const char* name, Function /*stateless*/) {
  return {.name = name, .infer = same_type<K>, .cost = named_cost, .run = [](Node, Call call) {
            map_elements<K>(call, Function());
          }};
}

/// A NaN stays a NaN, and `max` wins if the bounds cross.
void run_clamp(Node node, Call call) {
  const double low = node.real("min");
  const double high = node.real("max");
  map_elements<Kind::kFloat>(call, [&](double x) { return std::min(std::max(x, low), high); });
}

Types infer_clamp(Node node, Inputs inputs) {
  require(!std::isnan(node.real("min")) && !std::isnan(node.real("max")), "the bounds 'min' and 'max' must not be NaN, but are ", Decimal{node.real("min")}, " and ", Decimal{node.real("max")});
  return same_type<Kind::kFloat>(node, inputs);
}

Cost clamp_cost(Node node, Inputs /*inputs*/, const TensorView& /*output*/) {
  return {0, node.real("min") == 0 && node.real("max") == 6 ? "Relu6" : "Clamp"};
}

}  // namespace

Ops unary_ops() {
  using enum Kind;
  return {
      unary<kNumber>("neg", [](auto x) { return -wrapping(x); }),
      unary<kNumber>("abs", [](auto x) { return x > 0 ? wrapping(x) : 0 - wrapping(x); }),
      unary<kNumber>("relu", [](auto x) { return std::max<decltype(x)>(x, 0); }),
      unary<kFloat>("floor", [](double x) { return std::floor(x); }),
      unary<kFloat>("ceil", [](double x) { return std::ceil(x); }),
      unary<kFloat>("round", [](double x) { return std::nearbyint(x); }),
      unary<kFloat>("round_away", [](double x) { return std::round(x); }),
      unary<kFloat>("sin", [](double x) { return std::sin(x); }),
      unary<kFloat>("cos", [](double x) { return std::cos(x); }),
      unary<kFloat>("sqrt", [](double x) { return std::sqrt(x); }),
      unary<kFloat>("exp", [](double x) { return std::exp(x); }),
      unary<kFloat>("expm1", [](double x) { return std::expm1(x); }),
      unary<kFloat>("log1p", [](double x) { return std::log1p(x); }),
      unary<kFloat>("log", [](double x) { return std::log(x); }),
      unary<kFloat>("erf", [](double x) { return std::erf(x); }),
      unary<kFloat>("tanh", [](double x) { return std::tanh(x); }),
      unary<kFloat>("sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }),
      unary<kBool>("not", [](bool x) { return !x; }),
      {.name = "clamp",
       .attributes = "min max",
       .infer = infer_clamp,
       .cost = clamp_cost,
       .run = run_clamp},
  };
}

}  // namespace hexrun::base
