// Arithmetic, comparisons and casts.
#include <bit>
#include <cfloat>
#include <cmath>

#include "common/onnx_dtype.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Defines an operator that `base` has under another name.
Op renamed(const char* name, int32_t since, uint32_t inputs, const char* target) {
  return {.name = name, .since = since, .inputs = inputs, .lower = [=](Node node, Builder builder) {
            return Values{builder.op(target, node.inputs())};
          }};
}

Op swapped(const char* name, int32_t since, const char* target) {
  return {.name = name, .since = since, .inputs = 2, .lower = [=](Node node, Builder builder) {
            return Values{builder.op(target, {node.input(1), node.input(0)})};
          }};
}

Term combined(Builder builder, const Values& terms, const char* op) {
  Term result(builder, terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    result = result.with(op, terms[i]);
  }
  return result;
}

Op variadic(const char* name, const char* target) {
  const auto lower = [=](Node node, Builder builder) {
    return Values{combined(builder, node.inputs(), target)};
  };
  return {.name = name, .since = 6, .inputs = {1, HXR_UNLIMITED}, .lower = lower};
}

/// The exponent may have a type of its own; the result has the base's.
Values lower_pow(Node node, Builder builder) {
  const Value base = node.input(0);
  const Value exponent = node.input(1);
  const bool is_small_whole =
      !is_float(exponent.dtype()) && std::abs(exponent.scalar().value_or(INFINITY)) < 256;
  const hxr_dtype common = exponent.dtype() != base.dtype() && !is_small_whole &&
                                   (is_float(exponent.dtype()) || is_float(base.dtype()))
                               ? HXR_F64
                               : base.dtype();
  const Value result =
      builder.op("pow", {cast(builder, base, common), cast(builder, exponent, common)});
  return {cast(builder, result, base.dtype())};
}

Values lower_clip(Node node, Builder builder) {
  const Value x = node.input(0);
  const auto fixed = [&](size_t index, double absent) {
    const std::optional<double> bound = node.input(index) ? node.input(index).scalar() : absent;
    return bound && !std::isnan(*bound) ? bound : std::nullopt;
  };
  if (is_float(x.dtype())) {
    const double open = node.version() < 11 && x.dtype() == HXR_F32 ? FLT_MAX : INFINITY;
    const auto low = fixed(1, node.real("min", -open));
    const auto high = fixed(2, node.real("max", open));
    if (low && high) {
      return {builder.op("clamp", {x}, {{"min", *low}, {"max", *high}})};
    }
  }
  require(!node.has("min") && !node.has("max"),
          "the attributes 'min' and 'max' need an input of floats, and must not be NaN, but the "
          "input is ",
          x.type());
  const auto bound = [&](size_t index) { return Term(builder, node.input(index)).as_scalar(); };
  const Value raised = node.input(1) ? builder.op("max", {x, bound(1)}) : x;
  return {node.input(2) ? builder.op("min", {raised, bound(2)}) : raised};
}

/// With `fmod`, the remainder has the dividend's sign.
Values lower_mod(Node node, Builder builder) {
  const Term a(builder, node.input(0));
  const Term b(builder, node.input(1));
  if (!node.flag("fmod")) {
    return {a.with("mod", b)};
  }
  if (!is_float(a.dtype())) {
    return {a - a / b * b};
  }
  return {a.apply("abs").with("mod", b.apply("abs")) * a.apply("sign")};
}

/// Floats are first scaled by a power of two, which is exact, so that their sum cannot overflow.
Values lower_mean(Node node, Builder builder) {
  Values terms = node.inputs();
  const double scale =
      is_float(terms[0].dtype()) ? 1 / static_cast<double>(std::bit_ceil(terms.size())) : 1;
  for (Value& term : terms) {
    term = Term(builder, term) * scale;
  }
  return {combined(builder, terms, "add") / (static_cast<double>(terms.size()) * scale)};
}

Values lower_xor(Node node, Builder builder) {
  require(node.input(0).dtype() == HXR_BOOL, "the operator needs booleans, but an input is ",
          node.input(0).type());
  return {Term(builder, node.input(0)).with("equal", node.input(1)).apply("not")};
}

Values lower_bit_shift(Node node, Builder builder) {
  require(node.has("direction"), "attribute 'direction' must be LEFT or RIGHT, but is missing");
  const bool is_left = choice_of(node, "direction", {"LEFT", "RIGHT"}) == "LEFT";
  return {builder.op(is_left ? "shift_left" : "shift_right", node.inputs())};
}

Values lower_bit_cast(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const hxr_dtype to = from_onnx_dtype(node.integer("to"));
  return {x.apply("bit_cast", {{"to", to != HXR_BOOL ? to : HXR_U8}}).as(to)};
}

Values lower_cast_like(Node node, Builder builder) {
  return {cast(builder, node.input(0), node.input(1).dtype())};
}

/// `saturate` and `round_mode` apply only to the 8-bit floats, which are refused.
Values lower_cast(Node node, Builder builder) {
  return {cast(builder, node.input(0), from_onnx_dtype(node.integer("to")))};
}

}  // namespace

Ops elementwise_ops() {
  return {
      renamed("Abs", 6, 1, "abs"),
      renamed("Neg", 6, 1, "neg"),
      renamed("Floor", 6, 1, "floor"),
      renamed("Ceil", 6, 1, "ceil"),
      renamed("Round", 11, 1, "round"),
      renamed("Sin", 7, 1, "sin"),
      renamed("Cos", 7, 1, "cos"),
      renamed("Tan", 7, 1, "tan"),
      renamed("Asin", 7, 1, "asin"),
      renamed("Acos", 7, 1, "acos"),
      renamed("Atan", 7, 1, "atan"),
      renamed("Sinh", 9, 1, "sinh"),
      renamed("Cosh", 9, 1, "cosh"),
      renamed("Asinh", 9, 1, "asinh"),
      renamed("Acosh", 9, 1, "acosh"),
      renamed("Atanh", 9, 1, "atanh"),
      renamed("Sign", 9, 1, "sign"),
      renamed("Softplus", 1, 1, "softplus"),
      renamed("Softsign", 1, 1, "softsign"),
      renamed("BitwiseNot", 18, 1, "bit_not"),
      renamed("BitwiseAnd", 18, 2, "bit_and"),
      renamed("BitwiseOr", 18, 2, "bit_or"),
      renamed("BitwiseXor", 18, 2, "bit_xor"),
      renamed("Expm1", 29, 1, "expm1"),
      renamed("Log1p", 29, 1, "log1p"),
      renamed("Sqrt", 6, 1, "sqrt"),
      renamed("Exp", 6, 1, "exp"),
      renamed("Log", 6, 1, "log"),
      renamed("Erf", 9, 1, "erf"),
      renamed("Tanh", 6, 1, "tanh"),
      renamed("Sigmoid", 6, 1, "sigmoid"),
      renamed("Relu", 6, 1, "relu"),
      renamed("Not", 1, 1, "not"),
      renamed("Add", 7, 2, "add"),
      renamed("Sub", 7, 2, "sub"),
      renamed("Mul", 7, 2, "mul"),
      renamed("Div", 7, 2, "div"),
      renamed("And", 7, 2, "and"),
      renamed("Or", 7, 2, "or"),
      renamed("Equal", 7, 2, "equal"),
      renamed("Less", 7, 2, "less"),
      renamed("LessOrEqual", 12, 2, "less_equal"),
      swapped("Greater", 7, "less"),
      swapped("GreaterOrEqual", 12, "less_equal"),
      renamed("Where", 9, 3, "where"),
      variadic("Sum", "add"),
      variadic("Max", "max"),
      variadic("Min", "min"),
      {.name = "Pow", .since = 7, .inputs = 2, .lower = lower_pow},
      {.name = "Clip", .since = 6, .attributes = "min max", .lower = lower_clip},
      {.name = "Clip", .since = 11, .inputs = {1, 3}, .lower = lower_clip},
      {.name = "Mod", .since = 10, .inputs = 2, .attributes = "fmod", .lower = lower_mod},
      {.name = "Mean", .since = 6, .inputs = {1, HXR_UNLIMITED}, .lower = lower_mean},
      {.name = "Xor", .since = 7, .inputs = 2, .lower = lower_xor},
      {.name = "BitShift",
       .since = 11,
       .inputs = 2,
       .attributes = "direction",
       .lower = lower_bit_shift},
      {.name = "BitCast", .since = 26, .attributes = "to", .lower = lower_bit_cast},
      {.name = "CastLike",
       .since = 15,
       .inputs = 2,
       .attributes = "saturate round_mode",
       .lower = lower_cast_like},
      {.name = "Cast", .since = 6, .attributes = "to saturate round_mode", .lower = lower_cast},
  };
}

}  // namespace hexrun::onnx
