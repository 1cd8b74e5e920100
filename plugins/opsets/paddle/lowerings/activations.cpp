// Paddle's activations and other elementwise functions of one input, by themselves or fused into
// another operator.
#include <cmath>
#include <map>

#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// An activation's input, and its parameters, which have other names when it is fused into another
/// operator.
struct Activation {
  double parameter(std::string_view alone, std::string_view when_fused, double fallback) const {
    return context.real(fused ? when_fused : alone, fallback);
  }

  Term term() const { return context.term(x); }

  const LoweringContext& context;
  Value x;
  bool fused;
};

Value relu6(const Activation& a) {
  return a.context.op("clamp", {a.x},
                      {{"min", 0.0}, {"max", a.parameter("threshold", "fuse_brelu_threshold", 6)}});
}

Value leaky_relu(const Activation& a) {
  return a.context.op("leaky_relu", {a.x},
                      {{"alpha", a.parameter("alpha", "leaky_relu_alpha", 0.02)}});
}

Value swish(const Activation& a) {
  const double beta = a.parameter("beta", "swish_scale", 1);
  return beta == 1
             ? a.context.op("silu", {a.x})
             : a.context.op("mul", {a.x, a.context.op("sigmoid", {a.context.scaled(a.x, beta)})});
}

Value hard_swish(const Activation& a) {
  const double threshold = a.parameter("threshold", "hard_swish_threshold", 6);
  const double offset = a.parameter("offset", "hard_swish_offset", 3);
  return a.context.scaled(
      a.context.op("hard_swish", {a.x}, {{"alpha", 1 / threshold}, {"beta", offset / threshold}}),
      threshold / a.parameter("scale", "hard_swish_scale", 6));
}

Value hard_sigmoid(const Activation& a) {
  return a.context.op(
      "hard_sigmoid", {a.x},
      {{"alpha", a.context.real("slope", 0.2)}, {"beta", a.context.real("offset", 0.5)}});
}

Value gelu(const Activation& a) {
  return a.context.op(a.context.flag("approximate") ? "gelu_tanh" : "gelu", {a.x});
}

/// Above the threshold, softplus is x itself. From 20 on that is true to f32 precision anyway, so
/// no `where` is needed.
Term softplus_of(const Activation& a, double beta) {
  const Term x = a.context.term(a.x);
  const Term scaled = a.context.term(a.context.scaled(x, beta));
  const Term soft = a.context.term(a.context.scaled(scaled.apply("softplus"), 1 / beta));
  const double threshold = a.context.real("threshold", 20);
  return threshold >= 20 ? soft : x.number(threshold).with("less", scaled).select(x, soft);
}

Value softplus(const Activation& a) { return softplus_of(a, a.context.real("beta", 1)); }
Value mish(const Activation& a) { return softplus_of(a, 1).apply("tanh") * a.x; }

Value elu(const Activation& a) {
  return a.context.op("elu", {a.x}, {{"alpha", a.context.real("alpha", 1)}, {"width", 1.0}});
}

Value thresholded_relu(const Activation& a) {
  return a.context.op(
      "thresholded_relu", {a.x},
      {{"threshold", a.context.real("threshold", 1)}, {"fill", a.context.real("value", 0)}});
}

/// Paddle 3 rounds ties to even, and earlier versions round them away from zero.
Value round(const Activation& a) {
  const char* op = a.context.flag("to_even") ? "round" : "round_away";
  const double decimals = a.context.real("decimals", 0);
  const Term x = a.term();
  if (decimals == 0 || !is_float(x.dtype())) {
    supported_if(decimals >= 0,
                 "attribute 'decimals' is implemented for integers only from 0 up, but is ",
                 Decimal{decimals});
    return is_float(x.dtype()) ? x.apply(op) : x;
  }
  const double factor = std::pow(10.0, std::abs(decimals));
  return decimals > 0 ? (x * factor).apply(op) / factor : (x / factor).apply(op) * factor;
}

Value selu(const Activation& a) {
  return a.term().apply("elu", {{"alpha", a.context.real("alpha")}, {"width", 1.0}}) *
         a.context.real("scale");
}

Value celu(const Activation& a) {
  const double alpha = a.context.real("alpha", 1);
  return a.term().apply("elu", {{"alpha", alpha}, {"width", alpha}});
}

Value hard_tanh(const Activation& a) {
  return a.term().apply(
      "clamp", {{"min", a.context.real("t_min", 0)}, {"max", a.context.real("t_max", 24)}});
}

Value hard_shrink(const Activation& a) {
  const Term x = a.term();
  return x.apply("abs").with("less_equal", a.context.real("threshold", 0.5)).select(x.number(0), x);
}

Value soft_shrink(const Activation& a) {
  const double width = a.context.real("lambda", 0.5);
  return a.term() - a.term().apply("clamp", {{"min", -width}, {"max", width}});
}

/// At inference, the slope is the mean of those that training draws.
Value rrelu(const Activation& a) {
  return a.term().apply("leaky_relu",
                        {{"alpha", (a.context.real("lower") + a.context.real("upper")) / 2}});
}

Value scaled_tanh(const Activation& a) {
  return (a.term() * a.context.real("scale_a", 0.67)).apply("tanh") *
         a.context.real("scale_b", 1.7159);
}

Value logit(const Activation& a) {
  const double margin = a.context.real("eps", 0);
  const Term x =
      margin == 0 ? a.term() : a.term().apply("clamp", {{"min", margin}, {"max", 1 - margin}});
  return (x / (x.number(1) - x)).apply("log");
}

/// The quotient is taken in doubles, so that the logarithm of a power of the base is whole.
template <int Base>
Value logarithm(const Activation& a) {
  const Term x = as_real(a.term());
  return (x.as(HXR_F64).apply("log") / std::log(Base)).as(x.dtype());
}

Value angle(const Activation& a) {
  return as_real(a.term()).number(0).with("atan2", as_real(a.term()) + 0);
}

Value is_nan(const Activation& a) { return a.term().with("equal", a.x).apply("not"); }

Value is_infinite(const Activation& a) {
  return as_real(a.term()).apply("abs").with("equal", HUGE_VAL);
}

Value special(const Activation& a) {
  const Term x = as_real(a.term());
  return a.context
      .helper("special_function", {{"X", x.as(HXR_F64)}}, {{"function", a.context.node().op()}})
      .as(x.dtype());
}

Value power(const Activation& a) {
  return a.term().with("pow", a.context.scalar_like(a.x, "FactorTensor", "factor", 1));
}

Value reciprocal(const Activation& a) { return as_real(a.term()).number(1) / as_real(a.term()); }
Value rsqrt(const Activation& a) {
  return as_real(a.term()).number(1) / as_real(a.term()).apply("sqrt");
}

using Function = std::function<Value(const Activation&)>;

const std::map<std::string_view, Function>& activations() {
  static const auto table = [] {
    std::map<std::string_view, Function> rows{
        {"relu6", relu6},
        {"leaky_relu", leaky_relu},
        {"swish", swish},
        {"hard_swish", hard_swish},
        {"hard_sigmoid", hard_sigmoid},
        {"gelu", gelu},
        {"softplus", softplus},
        {"mish", mish},
        {"elu", elu},
        {"thresholded_relu", thresholded_relu},
        {"round", round},
        {"reciprocal", reciprocal},
        {"rsqrt", rsqrt},
        {"pow", power},
        {"selu", selu},
        {"celu", celu},
        {"brelu", hard_tanh},
        {"hard_shrink", hard_shrink},
        {"softshrink", soft_shrink},
        {"rrelu", rrelu},
        {"stanh", scaled_tanh},
        {"logit", logit},
        {"log2", logarithm<2>},
        {"log10", logarithm<10>},
        {"angle", angle},
        {"isnan_v2", is_nan},
        {"isinf_v2", is_infinite},
        {"lgamma", special},
        {"digamma", special},
        {"erfinv", special},
        {"isfinite_v2", [](const Activation& a) { return is_finite(a.term()); }},
        {"trunc", [](const Activation& a) { return truncated(a.term()); }},
        {"tanh_shrink", [](const Activation& a) { return a.term() - a.term().apply("tanh"); }},
        {"logsigmoid", [](const Activation& a) { return -(-a.term()).apply("softplus"); }},
        {"bitwise_not", [](const Activation& a) { return a.context.op("bit_not", {a.x}); }},
        {"square",
         [](const Activation& a) {
           return a.context.op("mul", {a.x, a.x});
         }},
        {"logical_not",
         [](const Activation& a) { return a.context.op("not", {a.context.cast(a.x, HXR_BOOL)}); }},
    };
    for (const char* name : {"abs", "relu", "sign"}) {
      rows[name] = [name](const Activation& a) { return a.term().apply(name); };
    }
    for (const char* name : {"ceil", "floor"}) {
      rows[name] = [name](const Activation& a) {
        return is_float(a.x.dtype()) ? a.term().apply(name) : a.x;
      };
    }
    for (const char* name : {"cos",  "erf",   "exp",   "log",   "sigmoid", "silu",  "sin",
                             "sqrt", "tanh",  "tan",   "asin",  "acos",    "atan",  "sinh",
                             "cosh", "asinh", "acosh", "atanh", "log1p",   "expm1", "softsign"}) {
      rows[name] = [name](const Activation& a) { return as_real(a.term()).apply(name); };
    }
    return rows;
  }();
  return table;
}

Value maxout(LoweringContext& context) {
  const Term x = context.term("X");
  const int64_t axis = sdk::normalize_axis(context.integer("axis", 1), x.rank());
  const Term size = x.count(context.integer("groups"));
  return x
      .reshaped({x.extents(0, axis), x.extent(axis) / size, size, x.extents(axis + 1, x.rank())})
      .reduced("reduce_max", Shape{axis + 1}, false);
}

/// Without Y, the gate and the value are the two halves of X's last axis.
Value swiglu(LoweringContext& context) {
  const Term x = context.term("X");
  const Values parts =
      context.optional("Y")
          ? Values{x, context.in("Y")}
          : context.builder.node({"split", {x}, {{"axis", sdk::normalize_axis(-1, x.rank())}}, 2});
  return context.term(parts[0]).apply("silu") * parts[1];
}

Value prelu(LoweringContext& context) {
  const Value x = context.in("X");
  const std::string_view mode = context.string("mode", "all");
  require(mode == "all" || mode == "channel" || mode == "element",
          "attribute 'mode' must be all, channel or element, but is '", mode, "'");
  Value slopes = context.reshaped(context.in("Alpha"), mode == "all" ? Shape() : Shape{-1});
  if (mode == "element") {
    slopes = context.reshaped(slopes, context.extents(x, 1, x.rank()));
  } else if (mode == "channel" && !context.channels_last("data_format")) {
    slopes = context.aligned(slopes, 1, x.rank());
  }
  return context.op("prelu", {x, slopes});
}

Value clip(LoweringContext& context) {
  const Value x = context.in("X");
  const Value low = context.scalar_like(x, "Min", "min", -INFINITY);
  const Value high = context.scalar_like(x, "Max", "max", INFINITY);
  if (is_float(x.dtype()) && low.is_constant() && high.is_constant()) {
    return context.op("clamp", {x},
                      {{"min", low.scalar().value_or(0)}, {"max", high.scalar().value_or(0)}});
  }
  return context.op("min", {context.op("max", {x, low}), high});
}

Value dropout(LoweringContext& context) {
  const Value x = context.in("X");
  if (context.string("dropout_implementation") == "upscale_in_train") {
    context.pass_over({"dropout_prob"});
    return x;
  }
  const Value rate = context.scalar_like(x, "dropout_prob", "dropout_prob", 0.5);
  return context.op("mul", {x, context.op("sub", {context.builder.scalar(1, x.dtype()), rate})});
}

}  // namespace

Value fused_activation(const LoweringContext& context, Value x, std::string_view name) {
  supported_if(name.empty() || activations().contains(name), "the fused activation '", name,
               "' is not implemented");
  return name.empty() ? x : activations().at(name)({context, x, true});
}

Ops activation_ops() {
  Ops ops{lowered("prelu", prelu), lowered("clip", clip), lowered("dropout", dropout),
          lowered("maxout", maxout), lowered("swiglu", swiglu)};
  for (const auto& [name, function] : activations()) {
    const char* literal = name.data();
    ops.push_back(lowered(literal, [&apply = function](LoweringContext& context) {
      return apply({context, context.in("X"), false});
    }));
  }
  return ops;
}

}  // namespace hexrun::paddle
