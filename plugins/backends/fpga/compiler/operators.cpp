#include "fpga/compiler/operators.hpp"

#include "fpga/compiler/activations.hpp"

namespace hexrun::fpga {
namespace {

std::optional<LayerKind> kind_of_operator(std::string_view domain, std::string_view name) {
  using base::OpKind;
  switch (base::op_kind(domain, name)) {
    case OpKind::kConv:
    case OpKind::kQuantizedConv:
      return LayerKind::kConv;
    case OpKind::kConvTranspose:
      return LayerKind::kConvTranspose;
    case OpKind::kMatMul:
    case OpKind::kQuantizedMatMul:
      return LayerKind::kMatMul;
    case OpKind::kMaxPool:
      return LayerKind::kMaxPool;
    case OpKind::kAveragePool:
      return LayerKind::kAveragePool;
    case OpKind::kReduceMean:
      return LayerKind::kGlobalPool;
    case OpKind::kAdd:
      return LayerKind::kAdd;
    case OpKind::kActivation:
      return is_clamp(*base::activation_kind(name)) ? std::optional(LayerKind::kClamp)
                                                    : std::nullopt;
    case OpKind::kQuantize:
      return LayerKind::kQuantize;
    case OpKind::kDequantize:
      return LayerKind::kDequantize;
    case OpKind::kReshape:
    case OpKind::kFlatten:
    case OpKind::kSqueeze:
    case OpKind::kUnsqueeze:
      return LayerKind::kReshape;
    default:
      return std::nullopt;
  }
}

}  // namespace

bool knows(std::string_view domain, const hxr_op& op) {
  return kind_of_operator(domain, op.name).has_value();
}

std::optional<LayerKind> kind_of(Node node) {
  return node ? kind_of_operator(node.get()->domain, node.op()) : std::nullopt;
}

Window2d window_of(Node node, Dims pads) {
  const auto sliding = base::as<base::SlidingWindow>(node);
  if (!sliding) {
    return {};
  }
  const base::Window axes = sliding->window(pads);
  return {axes.size() == 2 ? axes.front() : WindowAxis(), axes.back()};
}

QuantizationOperands::QuantizationOperands(Node node) {
  if (const auto conversion = base::as<base::Quantize>(node)) {
    scale = conversion->scale();
    zero = conversion->zero();
  } else if (const auto linear = base::as<base::Linear>(node)) {
    scale = linear->x_scale();
    zero = linear->x_zero();
  }
}

std::optional<Quantization> constant_quantization_of(Node node) {
  const auto [scale, zero] = QuantizationOperands(node);
  if (!scale || !scale.is_constant() || !zero.is_constant()) {
    return std::nullopt;
  }
  // The engine has only int8, so a uint8 tensor is held less 128, and so is its zero point.
  const Quantization found{
      scale.load().elements<const float>()[0],
      zero.load().to_vector<int32_t>()[0] + (zero.dtype() == HXR_U8 ? INT8_MIN : 0)};
  return found.scale > 0 && std::isfinite(found.scale) ? std::optional(found) : std::nullopt;
}

}  // namespace hexrun::fpga
