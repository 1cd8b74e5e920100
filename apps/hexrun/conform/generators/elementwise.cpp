// Cases of functions of one, two and three elements.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

Fill floats(Draft& d) {
  const auto reach = d.one_of({1e-3, 1.0, 4.0, 30.0});
  return {HXR_F32, -reach, reach, d.chance(0.5)};
}

Generator unary(const std::string& op, const std::vector<Attribute>& attributes = {}) {
  return {op, [=](Draft& d) {
            const Shape shape = d.shape();
            d.least_size = 0;
            return d.op(op, {d.awkward(shape, op == "not" ? kBooleans : floats(d))}, attributes);
          }};
}

/// Where an infinity would be multiplied by 0, or a huge argument reduced, backends may differ.
Generator activation(const std::string& op, const std::vector<Attribute>& attributes = {}) {
  return {op, [=](Draft& d) {
            const Shape shape = d.shape();
            const auto reach = d.one_of({1e-3, 4.0, 30.0});
            return d.epilogue(d.op(op, {d.awkward(shape, {HXR_F32, -reach, reach})}, attributes),
                              shape);
          }};
}

Generator binary(const std::string& op) {
  return {op,
          [=](Draft& d) {
            const Shape shape = d.shape();
            Fill fill = d.chance(0.8) ? Fill{HXR_F32, -3, 3, op != "mod" && d.chance(0.5)}
                                      : Fill{d.one_of({HXR_I32, HXR_I64}), 1, 9};
            fill = op == "and" || op == "or" ? kBooleans : fill;
            const Name a = d.awkward(d.narrowed(shape), fill);
            const Name b = d.chance(0.1) ? a : d.operand(d.narrowed(shape), fill);
            return d.op(op, d.chance(0.5) ? Names{a, b} : Names{b, a});
          },
          2};
}

Name prelu(Draft& d) {
  const Shape shape = d.shape();
  return d.op("prelu", {d.awkward(shape), d.operand(d.narrowed(shape))});
}

Name where(Draft& d) {
  const Shape shape = d.shape();
  const Name x = d.awkward(d.narrowed(shape));
  const Name condition =
      d.chance(0.5) ? d.op("less", {x, d.scalar(0)}) : d.awkward(d.narrowed(shape), kBooleans);
  return d.epilogue(d.op("where", {condition, x, d.operand(d.narrowed(shape))}), shape);
}

Name cast(Draft& d) {
  const Fill from =
      d.one_of({floats(d), kBooleans, Fill{HXR_I32, -1e9, 1e9}, Fill{HXR_I64, -1e15, 1e15},
                Fill{HXR_I64, -3, 3}, Fill{HXR_U8, 0, 255}});
  return d.op("cast", {d.awkward(d.shape(), from)},
              {{"to", d.one_of<int64_t>({HXR_F32, HXR_F32, HXR_BOOL, HXR_I32, HXR_I64})}});
}

Generator quantization(const std::string& op) {
  return {op, [=](Draft& d) {
            const Shape shape = d.shape();
            const Fill bytes = d.one_of({Fill{HXR_U8, 0, 255}, Fill{HXR_I8, -128, 127}});
            const Name x = d.awkward(shape, op == "quantize" ? Fill{HXR_F32, -9, 9} : bytes);
            return d.op(op, {x, d.scalar(0.0625), d.constant({}, bytes)});
          }};
}

}  // namespace

Fill any_fill(Draft& draft) {
  return draft.chance(0.6) ? Fill()
                           : draft.one_of({kBooleans, Fill{HXR_I32, -1e9, 1e9},
                                           Fill{HXR_I64, -1e15, 1e15}, Fill{HXR_U8, 0, 255}});
}

Generators elementwise_generators() {
  const std::vector<Attribute> gate{{"alpha", 0.2}, {"beta", 0.5}};
  Generators all{unary("clamp", {{"min", -0.5}, {"max", 2.0}}),
                 activation("leaky_relu", {{"alpha", 0.1}}),
                 activation("hard_sigmoid", gate),
                 activation("hard_swish", gate),
                 {"prelu", prelu},
                 {"where", where, 2},
                 {"cast", cast, 3},
                 quantization("quantize"),
                 quantization("dequantize")};
  for (const char* op : {"neg", "abs", "relu", "floor", "ceil", "round", "round_away", "sqrt",
                         "exp", "expm1", "log", "log1p", "erf", "tanh", "sigmoid", "not"}) {
    all.push_back(unary(op));
  }
  for (const char* op : {"sin", "cos", "silu", "gelu", "gelu_tanh"}) {
    all.push_back(activation(op));
  }
  for (const char* op : {"add", "sub", "mul", "div", "mod", "pow", "max", "min", "equal", "less",
                         "less_equal", "and", "or"}) {
    all.push_back(binary(op));
  }
  return all;
}

}  // namespace hexrun::cli::conform
