// Operators as they were before opset 7. Each becomes its own later version.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// Adds the node again in a later version, with all its attributes but those in `dropped`.
Values upgraded(Node node, Builder builder, int32_t version, Values inputs,
                sdk::Attributes attributes = {}, std::string_view dropped = "") {
  for (const hxr_attribute* attribute : node.attributes()) {
    const std::string name = attribute->name;
    if (name == "consumed_inputs" ||
        text(" ", dropped, " ").find(text(" ", name, " ")) != name.npos) {
      continue;
    }
    if (attribute->kind == HXR_ATTRIBUTE_INTS) {
      attributes.emplace_back(name, node.ints(name));
    } else if (attribute->kind == HXR_ATTRIBUTE_FLOATS) {
      attributes.emplace_back(name,
                              std::vector(node.floats(name).begin(), node.floats(name).end()));
    } else {
      attributes.emplace_back(
          name, std::vector<std::string>(node.strings(name).begin(), node.strings(name).end()));
    }
  }
  return builder.node({node.get()->op, std::move(inputs), std::move(attributes), node.num_outputs(),
                       kDomain, version});
}

/// Defines an old version that differs only by `hints`, attributes that change no result. The later
/// version checks the other attributes.
Op with_hints(const char* name, sdk::Arity inputs, const char* hints = "", sdk::Arity outputs = 1) {
  return {.name = name,
          .inputs = inputs,
          .outputs = outputs,
          .attributes = nullptr,
          .lower = [=](Node node, Builder builder) {
            return upgraded(node, builder, 7, node.inputs(), {}, hints);
          }};
}

/// Aligns the second operand's first axis with `axis` of the first operand, as broadcasting did
/// before opset 7.
Term aligned(Node node, Builder builder, int64_t axis) {
  const Term second(builder, node.input(1));
  if (second.type().size() == 1) {
    return second.as_scalar();
  }
  const Term spread = second.unsqueezed(range_of_axes(second.rank(), node.input(0).rank() - axis));
  require(axis + second.rank() <= node.input(0).rank(), "cannot broadcast ", second.shape(), " to ",
          node.input(0).shape(), " from axis ", axis, ": too few axes are left");
  require_broadcasts_to(spread.shape(), node.input(0).shape());
  return spread;
}

Op legacy_binary(const char* name) {
  const auto lower = [](Node node, Builder builder) {
    const bool is_placed = node.flag("broadcast") && node.has("axis");
    const Value second = is_placed ? aligned(node, builder, axis_of(node, 0)) : node.input(1);
    return upgraded(node, builder, 7, {node.input(0), second}, {}, "axis broadcast");
  };
  return {
      .name = name, .inputs = 2, .attributes = "axis broadcast consumed_inputs", .lower = lower};
}

/// A list of slopes has one for each channel.
Values upgrade_prelu(Node node, Builder builder) {
  const bool is_list = node.input(1).rank() == 1 && node.input(0).rank() > 1;
  return upgraded(node, builder, 7,
                  {node.input(0), is_list ? aligned(node, builder, 1) : node.input(1)});
}

Values upgrade_dropout(Node node, Builder builder) {
  const Value x = node.input(0);
  const Values operands{x, builder.scalar(node.real("ratio", 0.5), HXR_F32),
                        builder.scalar(node.flag("is_test") ? 0 : 1, HXR_BOOL)};
  const Values results = builder.node({"Dropout", operands, {}, 2, kDomain, 12});
  return {results[0], cast(builder, results[1], x.dtype())};
}

Values upgrade_batch_norm(Node node, Builder builder) {
  return upgraded(node, builder, 14, node.inputs(), {{"training_mode", !node.flag("is_test")}},
                  "is_test");
}

Values upgrade_concat(Node node, Builder builder) {
  return upgraded(node, builder, 7, node.inputs(), {{"axis", node.integer("axis", 1)}}, "axis");
}

Values upgrade_reshape(Node node, Builder builder) {
  const Value target = builder.ints({node.ints("shape").begin(), node.ints("shape").end()});
  return upgraded(node, builder, 7, {node.input(0), target}, {}, "shape");
}

Values upgrade_upsample(Node node, Builder builder) {
  const std::vector<double> scales{1, 1, node.real("height_scale"), node.real("width_scale")};
  return upgraded(node, builder, 7, node.inputs(), {{"scales", scales}},
                  "height_scale width_scale");
}

}  // namespace

Ops early_ops() {
  const sdk::Arity some{1, HXR_UNLIMITED};
  Ops ops{
      with_hints("InstanceNormalization", 3),
      with_hints("Gemm", 3, "broadcast"),
      with_hints("RNN", {3, 6}, "output_sequence", {1, 2}),
      with_hints("GRU", {3, 6}, "output_sequence", {1, 2}),
      with_hints("LSTM", {3, 8}, "output_sequence", {1, 3}),
      with_hints("Split", 1, "", some),
      {.name = "BatchNormalization",
       .inputs = 5,
       .outputs = {1, 5},
       .attributes = "consumed_inputs epsilon is_test momentum spatial",
       .lower = upgrade_batch_norm},
      {.name = "PRelu", .inputs = 2, .attributes = "consumed_inputs", .lower = upgrade_prelu},
      {.name = "Dropout",
       .outputs = {1, 2},
       .attributes = "consumed_inputs is_test ratio",
       .lower = upgrade_dropout},
      {.name = "Concat", .inputs = some, .attributes = "axis", .lower = upgrade_concat},
      {.name = "Reshape", .attributes = "consumed_inputs shape", .lower = upgrade_reshape},
      {.name = "Upsample",
       .attributes = "height_scale mode width_scale",
       .lower = upgrade_upsample},
  };
  for (const char* name : {"Abs", "Ceil", "Clip", "Elu", "Exp", "Floor", "HardSigmoid", "LeakyRelu",
                           "Log", "Neg", "Reciprocal", "Relu", "Selu", "Sigmoid", "Sqrt", "Tanh"}) {
    ops.push_back(with_hints(name, 1));
  }
  for (const char* name : {"Max", "Mean", "Min", "Sum"}) {
    ops.push_back(with_hints(name, some));
  }
  for (const char* name :
       {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"}) {
    ops.push_back(legacy_binary(name));
  }
  return ops;
}

}  // namespace hexrun::onnx
