// The operators of statically quantised models. Each dequantises its inputs, computes in floats and
// quantises the result.
#include "operands.hpp"

namespace hexrun::microsoft {
namespace {

/// A node whose quantised operands are each followed by their scale and zero point.
class QuantizedNode {
 public:
  QuantizedNode(Node node, Builder builder) : node_(node), builder_(builder) {}

  /// Dequantises input `first`. A scale or a zero point that is a list lies along `axis`.
  Term real(size_t first, int64_t axis = 0) const {
    return onnx_op(builder_, "DequantizeLinear",
                   {needed(first), needed(first + 1), node_.input(first + 2)}, {{"axis", axis}});
  }

  /// Quantises a result by the scale at input `scale`, and the zero point after it. With no zero
  /// point, it takes the type `otherwise`.
  Term stored(const Term& result, size_t scale, hxr_dtype otherwise) const {
    const Value zero = node_.input(scale + 1);
    return onnx_op(builder_, "QuantizeLinear",
                   {result, needed(scale), zero ? zero : builder_.scalar(0, otherwise)});
  }

 private:
  Value needed(size_t index) const {
    require(static_cast<bool>(node_.input(index)), "input ", index,
            " is a quantised tensor or a scale that the operator needs, but is left out");
    return node_.input(index);
  }

  Node node_;
  Builder builder_;
};

Term with_channels_first(const Term& x, bool is_last) {
  if (!is_last || x.rank() <= 2) {
    return x;
  }
  Shape axes = range_of_axes(0, x.rank());
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return x.transposed(axes);
}

Term with_channels_last(const Term& x, bool is_wanted) {
  if (!is_wanted || x.rank() <= 2) {
    return x;
  }
  Shape axes = range_of_axes(0, x.rank());
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return x.transposed(axes);
}

/// Defines one of ONNX's operators for images whose channels may be their last axis.
Op with_layout(const char* name, const char* onnx_name, sdk::Arity inputs, const char* attributes) {
  const auto lower = [=](Node node, Builder builder) {
    const bool is_last = node.flag("channels_last", node.op().starts_with("Nhwc"));
    Values operands = node.inputs();
    operands[0] = with_channels_first({builder, operands[0]}, is_last);
    const Term y =
        onnx_op(builder, onnx_name, operands, attributes_except(node, {"channels_last"}));
    return Values{with_channels_last(y, is_last)};
  };
  return {.name = name, .inputs = inputs, .attributes = attributes, .lower = lower};
}

Op qlinear_binary(const char* name, const char* target) {
  return {.name = name, .inputs = {2, 8}, .lower = [=](Node node, Builder builder) {
            const QuantizedNode quantized(node, builder);
            const Term result = quantized.real(0).with(target, quantized.real(3));
            return Values{quantized.stored(result, 6, node.input(0).dtype())};
          }};
}

Op qlinear_unary(const char* name, const char* attributes,
                 Term (*function)(Node, Builder, const Term&)) {
  const auto lower = [=](Node node, Builder builder) {
    const QuantizedNode quantized(node, builder);
    const bool is_last = node.flag("channels_last");
    const Term x = with_channels_first(quantized.real(0), is_last);
    const Term y = with_channels_last(function(node, builder, x), is_last);
    return Values{quantized.stored(y, 3, node.input(0).dtype())};
  };
  return {.name = name, .inputs = {2, 5}, .attributes = attributes, .lower = lower};
}

Term qlinear_leaky_relu(Node node, Builder /*builder*/, const Term& x) {
  return x.apply("leaky_relu", {{"alpha", node.real("alpha", 0.01F)}});
}

Term sigmoid(Node /*node*/, Builder /*builder*/, const Term& x) { return x.apply("sigmoid"); }

Term versioned_softmax(Node node, Builder builder, const Term& x) {
  const int32_t version = node.integer("opset") < 13 ? 11 : 13;
  return onnx_op(builder, "Softmax", {x}, {{"axis", node.integer("axis", -1)}}, version);
}

/// It counts pads as AveragePool does in ONNX Runtime until opset 18.
Term window_mean(Node node, Builder builder, const Term& x) {
  return onnx_op(builder, "AveragePool", {x}, attributes_except(node, {"channels_last"}), 18);
}

Term global_mean(Node /*node*/, Builder /*builder*/, const Term& x) {
  return x.reduced("reduce_mean", range_of_axes(2, x.rank()));
}

/// The inputs are the result's scale and zero point, and then each part with its own.
Values lower_qlinear_concat(Node node, Builder builder) {
  require(node.num_inputs() >= 5 && node.num_inputs() % 3 == 2,
          "the inputs must be a scale and a zero point, and then a tensor, a scale and a zero "
          "point for each part, but there are ",
          node.num_inputs());
  const QuantizedNode quantized(node, builder);
  Values parts;
  for (size_t first = 2; first < node.num_inputs(); first += 3) {
    parts.push_back(quantized.real(first));
  }
  const int64_t axis = sdk::normalize_axis(node.integer("axis"), parts[0].rank());
  return {quantized.stored({builder, builder.op("concat", parts, {{"axis", axis}})}, 0,
                           node.input(2).dtype())};
}

Values lower_qlinear_where(Node node, Builder builder) {
  const QuantizedNode quantized(node, builder);
  const Term chosen = Term(builder, node.input(0)).select(quantized.real(1), quantized.real(4));
  return {quantized.stored(chosen, 7, node.input(1).dtype())};
}

/// If the node has no output scale, the result stays real.
Values lower_qgemm(Node node, Builder builder) {
  const QuantizedNode quantized(node, builder);
  Term result =
      onnx_op(builder, "Gemm", {quantized.real(0), quantized.real(3, node.flag("transB") ? 0 : 1)},
              attributes_except(node, {}));
  if (node.input(6)) {
    require_broadcasts_to(node.input(6).shape(), result.shape());
    const Term unit = Term(builder, node.input(1)).as_scalar() * node.input(4);
    result = result + Term(builder, node.input(6)).as(unit.dtype()) * unit * node.real("alpha", 1);
  }
  return {node.input(7) ? quantized.stored(result, 7, node.input(0).dtype()) : result};
}

}  // namespace

Ops qlinear_ops() {
  return {
      {.name = "QuantizeLinear", .inputs = {2, 3}, .attributes = "axis", .lower = lower_as_onnx},
      {.name = "DequantizeLinear", .inputs = {2, 3}, .attributes = "axis", .lower = lower_as_onnx},
      with_layout("QLinearConv", "QLinearConv", {8, 9},
                  "auto_pad channels_last dilations group kernel_shape pads strides"),
      with_layout("NhwcMaxPool", "MaxPool", 1,
                  "auto_pad ceil_mode dilations kernel_shape pads strides"),
      qlinear_binary("QLinearAdd", "add"),
      qlinear_binary("QLinearMul", "mul"),
      qlinear_unary("QLinearLeakyRelu", "alpha", qlinear_leaky_relu),
      qlinear_unary("QLinearSigmoid", "", sigmoid),
      qlinear_unary("QLinearSoftmax", "axis opset", versioned_softmax),
      qlinear_unary("QLinearAveragePool",
                    "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
                    window_mean),
      qlinear_unary("QLinearGlobalAveragePool", "channels_last", global_mean),
      {.name = "QLinearConcat",
       .inputs = {2, HXR_UNLIMITED},
       .attributes = "axis",
       .lower = lower_qlinear_concat},
      {.name = "QLinearWhere", .inputs = 9, .lower = lower_qlinear_where},
      {.name = "QGemm",
       .inputs = {6, 9},
       .attributes = "alpha transA transB",
       .lower = lower_qgemm},
  };
}

}  // namespace hexrun::microsoft
