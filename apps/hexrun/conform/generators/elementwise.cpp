// Cases of the elementwise operators: unary and binary ones, activations, casts and QDQ.
#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {
namespace {

ValueRange floats(CaseBuilder& builder) {
  const auto reach = builder.one_of({1e-3, 1.0, 4.0, 30.0});
  return {HXR_F32, -reach, reach, builder.chance(0.5)};
}

/// Adds the node under test, which reads `x`.
using UnaryNode = std::function<Name(CaseBuilder&, const Name& x)>;

UnaryNode plain_node(const std::string& op) {
  return [=](CaseBuilder& builder, const Name& x) { return builder.op(op, {x}); };
}

/// The operator alone, on inputs that may hold infinities and NaN.
Generator unary_on_special_values(const std::string& op, const UnaryNode& add_node) {
  return {op, [=](CaseBuilder& builder) {
            const Shape shape = builder.shape();
            builder.min_scale = 0;
            return add_node(
                builder, builder.strided_input(shape, op == "not" ? kBooleans : floats(builder)));
          }};
}

/// The operator with an epilogue, on moderate inputs. Backends may differ where an infinity would
/// be multiplied by 0, or where a huge argument would be reduced.
Generator unary_on_finite_values(const std::string& op, const UnaryNode& add_node) {
  return {op, [=](CaseBuilder& builder) {
            const Shape shape = builder.shape();
            const auto reach = builder.one_of({1e-3, 4.0, 30.0});
            return builder.epilogue(
                add_node(builder, builder.strided_input(shape, {HXR_F32, -reach, reach})), shape);
          }};
}

Generator activation(const base::ActivationInfo& info) {
  const UnaryNode add_node = [=](CaseBuilder& builder, const Name& x) {
    return builder.activation(info, x);
  };
  // These four multiply their input by nothing, so every backend must agree on their infinities.
  using enum base::ActivationKind;
  const bool takes_infinities =
      info.kind == kRelu || info.kind == kClamp || info.kind == kSigmoid || info.kind == kTanh;
  return takes_infinities ? unary_on_special_values(info.name, add_node)
                          : unary_on_finite_values(info.name, add_node);
}

Generator binary(const std::string& op) {
  return {op,
          [=](CaseBuilder& builder) {
            const Shape shape = builder.shape();
            ValueRange range = builder.chance(0.8)
                                   ? ValueRange{HXR_F32, -3, 3, op != "mod" && builder.chance(0.5)}
                                   : ValueRange{builder.one_of({HXR_I32, HXR_I64}), 1, 9};
            range = op == "and" || op == "or" ? kBooleans : range;
            const Name a = builder.strided_input(builder.broadcastable_to(shape), range);
            const Name b =
                builder.chance(0.1) ? a : builder.operand(builder.broadcastable_to(shape), range);
            return builder.op(op, builder.chance(0.5) ? Names{a, b} : Names{b, a});
          },
          2};
}

/// A shift's count is sometimes negative, or more than the type has bits.
Generator bitwise(const std::string& op) {
  return {
      op, [=](CaseBuilder& builder) {
        const Shape shape = builder.shape();
        const ValueRange bits =
            builder.one_of({ValueRange{HXR_I32, -2e9, 2e9}, ValueRange{HXR_I64, -1e15, 1e15},
                            ValueRange{HXR_I8, -128, 127}});
        const ValueRange other = op.starts_with("shift") ? ValueRange{bits.dtype, -2, 66} : bits;
        return builder.op(op, {builder.strided_input(shape, bits),
                               builder.operand(builder.broadcastable_to(shape), other)});
      }};
}

Name atan2(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  return builder.op("atan2", {builder.strided_input(shape, floats(builder)),
                              builder.operand(builder.broadcastable_to(shape), floats(builder))});
}

Name prelu(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  return builder.op(
      "prelu", {builder.strided_input(shape), builder.operand(builder.broadcastable_to(shape))});
}

Name where(CaseBuilder& builder) {
  const Shape shape = builder.shape();
  const Name x = builder.strided_input(builder.broadcastable_to(shape));
  const Name condition = builder.chance(0.5)
                             ? builder.op("less", {x, builder.scalar(0)})
                             : builder.strided_input(builder.broadcastable_to(shape), kBooleans);
  return builder.epilogue(
      builder.op("where", {condition, x, builder.operand(builder.broadcastable_to(shape))}), shape);
}

Name cast(CaseBuilder& builder) {
  const ValueRange from = builder.one_of(
      {floats(builder), kBooleans, ValueRange{HXR_I32, -1e9, 1e9}, ValueRange{HXR_I64, -1e15, 1e15},
       ValueRange{HXR_I64, -3, 3}, ValueRange{HXR_U8, 0, 255}});
  return builder.op(
      "cast", {builder.strided_input(builder.shape(), from)},
      {{"to", builder.one_of<int64_t>({HXR_F32, HXR_F32, HXR_BOOL, HXR_I32, HXR_I64})}});
}

Name bit_cast(CaseBuilder& builder) {
  return builder.op("bit_cast", {builder.strided_input(builder.shape())},
                    {{"to", int64_t{HXR_I32}}});
}

Name random(CaseBuilder& builder) {
  return builder.op("random", {builder.ints({builder.extent(1, 9), builder.pick(1, 99)}, true)},
                    {{"seed", builder.pick(0, 999)}});
}

Generator quantization(const std::string& op) {
  return {op, [=](CaseBuilder& builder) {
            const Shape shape = builder.shape();
            const ValueRange bytes =
                builder.one_of({ValueRange{HXR_U8, 0, 255}, ValueRange{HXR_I8, -128, 127}});
            const Name x =
                builder.strided_input(shape, op == "quantize" ? ValueRange{HXR_F32, -9, 9} : bytes);
            return builder.op(op, {x, builder.scalar(0.0625), builder.constant({}, bytes)});
          }};
}

}  // namespace

ValueRange any_value_range(CaseBuilder& builder) {
  return builder.chance(0.6)
             ? ValueRange()
             : builder.one_of({kBooleans, ValueRange{HXR_I32, -1e9, 1e9},
                               ValueRange{HXR_I64, -1e15, 1e15}, ValueRange{HXR_U8, 0, 255}});
}

Generators elementwise_generators() {
  Generators all{{"prelu", prelu},         {"atan2", atan2},          {"where", where, 2},
                 {"cast", cast, 3},        {"bit_cast", bit_cast},    {"random", random},
                 quantization("quantize"), quantization("dequantize")};
  std::ranges::transform(base::kActivations, std::back_inserter(all), activation);
  for (const char* op : {"neg", "abs", "floor", "ceil", "round", "round_away", "sqrt", "exp",
                         "expm1", "log", "log1p", "erf", "not"}) {
    all.push_back(unary_on_special_values(op, plain_node(op)));
  }
  for (const char* op : {"sin", "cos"}) {
    all.push_back(unary_on_finite_values(op, plain_node(op)));
  }
  for (const char* op : {"add", "sub", "mul", "div", "mod", "pow", "max", "min", "equal", "less",
                         "less_equal", "and", "or"}) {
    all.push_back(binary(op));
  }
  for (const char* op : {"bit_and", "bit_or", "bit_xor", "shift_left", "shift_right"}) {
    all.push_back(bitwise(op));
  }
  return all;
}

}  // namespace hexrun::cli::conform
