// Paddle's activations and other elementwise functions of one input, by themselves or fused into
// another operator.
#include <cmath>
#include <map>

#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

/// An activation's parameters have other names when it is fused.
struct Activation {
  double parameter(std::string_view alone, std::string_view when_fused, double fallback) const {
    return site.real(fused ? when_fused : alone, fallback);
  }

  Term term() const { return site.term(x); }

  const Site& site;
  Value x;
  bool fused;
};

Value relu6(const Activation& a) {
  return a.site.op("clamp", {a.x},
                   {{"min", 0.0}, {"max", a.parameter("threshold", "fuse_brelu_threshold", 6)}});
}

Value leaky_relu(const Activation& a) {
  return a.site.op("leaky_relu", {a.x},
                   {{"alpha", a.parameter("alpha", "leaky_relu_alpha", 0.02)}});
}

Value swish(const Activation& a) {
  const double beta = a.parameter("beta", "swish_scale", 1);
  return beta == 1 ? a.site.op("silu", {a.x})
                   : a.site.op("mul", {a.x, a.site.op("sigmoid", {a.site.scaled(a.x, beta)})});
}

Value hard_swish(const Activation& a) {
  const double threshold = a.parameter("threshold", "hard_swish_threshold", 6);
  const double offset = a.parameter("offset", "hard_swish_offset", 3);
  return a.site.scaled(
      a.site.op("hard_swish", {a.x}, {{"alpha", 1 / threshold}, {"beta", offset / threshold}}),
      threshold / a.parameter("scale", "hard_swish_scale", 6));
}

Value hard_sigmoid(const Activation& a) {
  return a.site.op("hard_sigmoid", {a.x},
                   {{"alpha", a.site.real("slope", 0.2)}, {"beta", a.site.real("offset", 0.5)}});
}

Value gelu(const Activation& a) {
  return a.site.op(a.site.flag("approximate") ? "gelu_tanh" : "gelu", {a.x});
}

/// Beyond the threshold, it is x itself, which from 20 on it is anyway.
Term softplus_of(const Activation& a, double beta) {
  const Term x = a.site.term(a.x);
  const Term scaled = a.site.term(a.site.scaled(x, beta));
  const Term soft = a.site.term(a.site.scaled(scaled.apply("softplus"), 1 / beta));
  const double threshold = a.site.real("threshold", 20);
  return threshold >= 20 ? soft : x.number(threshold).with("less", scaled).select(x, soft);
}

Value softplus(const Activation& a) { return softplus_of(a, a.site.real("beta", 1)); }
Value mish(const Activation& a) { return softplus_of(a, 1).apply("tanh") * a.x; }

Value elu(const Activation& a) {
  return a.site.op("elu", {a.x}, {{"alpha", a.site.real("alpha", 1)}, {"width", 1.0}});
}

Value thresholded_relu(const Activation& a) {
  return a.site.op("thresholded_relu", {a.x},
                   {{"threshold", a.site.real("threshold", 1)}, {"fill", a.site.real("value", 0)}});
}

/// Paddle 3 takes a half to the even number, and earlier versions away from zero.
Value round(const Activation& a) {
  const char* op = a.site.flag("to_even") ? "round" : "round_away";
  const double decimals = a.site.real("decimals", 0);
  const Term x = a.term();
  if (decimals == 0 || !is_float(x.dtype())) {
    supported_if(decimals >= 0, "attribute 'decimals' is implemented for integers only from 0 up, but is ", Decimal{decimals});
    return is_float(x.dtype()) ? x.apply(op) : x;
  }
  const double factor = std::pow(10.0, std::abs(decimals));
  return decimals > 0 ? (x * factor).apply(op) / factor : (x / factor).apply(op) * factor;
}

Value selu(const Activation& a) {
  return a.term().apply("elu", {{"alpha", a.site.real("alpha")}, {"width", 1.0}}) *
         a.site.real("scale");
}

Value celu(const Activation& a) {
  const double alpha = a.site.real("alpha", 1);
  return a.term().apply("elu", {{"alpha", alpha}, {"width", alpha}});
}

Value hard_tanh(const Activation& a) {
  return a.term().apply("clamp",
                        {{"min", a.site.real("t_min", 0)}, {"max", a.site.real("t_max", 24)}});
}

Value hard_shrink(const Activation& a) {
  const Term x = a.term();
  return x.apply("abs").with("less_equal", a.site.real("threshold", 0.5)).select(x.number(0), x);
}

Value soft_shrink(const Activation& a) {
  const double width = a.site.real("lambda", 0.5);
  return a.term() - a.term().apply("clamp", {{"min", -width}, {"max", width}});
}

/// At inference, the slope is the mean of those that training draws.
Value rrelu(const Activation& a) {
  return a.term().apply("leaky_relu",
                        {{"alpha", (a.site.real("lower") + a.site.real("upper")) / 2}});
}

Value scaled_tanh(const Activation& a) {
  return (a.term() * a.site.real("scale_a", 0.67)).apply("tanh") * a.site.real("scale_b", 1.7159);
}

Value logit(const Activation& a) {
  const double margin = a.site.real("eps", 0);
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
  return a.site
      .helper("special_function", {{"X", x.as(HXR_F64)}}, {{"function", a.site.node().op()}})
      .as(x.dtype());
}

Value power(const Activation& a) {
  return a.term().with("pow", a.site.scalar_like(a.x, "FactorTensor", "factor", 1));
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
        {"bitwise_not", [](const Activation& a) { return a.site.op("bit_not", {a.x}); }},
        {"square",
         [](const Activation& a) {
           return a.site.op("mul", {a.x, a.x});
         }},
        {"logical_not",
         [](const Activation& a) { return a.site.op("not", {a.site.cast(a.x, HXR_BOOL)}); }},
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

Value maxout(Site& site) {
  const Term x = site.term("X");
  const int64_t axis = sdk::normalize_axis(site.integer("axis", 1), x.rank());
  const Term size = x.count(site.integer("groups"));
  return x
      .reshaped({x.extents(0, axis), x.extent(axis) / size, size, x.extents(axis + 1, x.rank())})
      .reduced("reduce_max", Shape{axis + 1}, false);
}

/// Without Y, the two are the halves of X's last axis.
Value swiglu(Site& site) {
  const Term x = site.term("X");
  const Values parts =
      site.optional("Y")
          ? Values{x, site.in("Y")}
          : site.builder.node({"split", {x}, {{"axis", sdk::normalize_axis(-1, x.rank())}}, 2});
  return site.term(parts[0]).apply("silu") * parts[1];
}

Value prelu(Site& site) {
  const Value x = site.in("X");
  const std::string_view mode = site.string("mode", "all");
  require(mode == "all" || mode == "channel" || mode == "element", "attribute 'mode' must be all, channel or element, but is '", mode, "'");
  Value slopes = site.reshaped(site.in("Alpha"), mode == "all" ? Shape() : Shape{-1});
  if (mode == "element") {
    slopes = site.reshaped(slopes, site.extents(x, 1, x.rank()));
  } else if (mode == "channel" && !site.channels_last("data_format")) {
    slopes = site.aligned(slopes, 1, x.rank());
  }
  return site.op("prelu", {x, slopes});
}

Value clip(Site& site) {
  const Value x = site.in("X");
  const Value low = site.scalar_like(x, "Min", "min", -INFINITY);
  const Value high = site.scalar_like(x, "Max", "max", INFINITY);
  if (is_float(x.dtype()) && low.is_constant() && high.is_constant()) {
    return site.op("clamp", {x},
                   {{"min", low.scalar().value_or(0)}, {"max", high.scalar().value_or(0)}});
  }
  return site.op("min", {site.op("max", {x, low}), high});
}

Value dropout(Site& site) {
  const Value x = site.in("X");
  if (site.string("dropout_implementation") == "upscale_in_train") {
    site.pass_over({"dropout_prob"});
    return x;
  }
  const Value rate = site.scalar_like(x, "dropout_prob", "dropout_prob", 0.5);
  return site.op("mul", {x, site.op("sub", {site.builder.scalar(1, x.dtype()), rate})});
}

}  // namespace

Value fused_activation(const Site& site, Value x, std::string_view name) {
  supported_if(name.empty() || activations().contains(name), "the fused activation '", name,
               "' is not implemented");
  return name.empty() ? x : activations().at(name)({site, x, true});
}

Ops activation_ops() {
  Ops ops{lowered("prelu", prelu), lowered("clip", clip), lowered("dropout", dropout),
          lowered("maxout", maxout), lowered("swiglu", swiglu)};
  for (const auto& [name, function] : activations()) {
    const char* literal = name.data();
    ops.push_back(lowered(literal, [&apply = function](Site& site) {
      return apply({site, site.in("X"), false});
    }));
  }
  return ops;
}

}  // namespace hexrun::paddle
