#include "cpu/elementwise/functions.hpp"

namespace hexrun::cpu {
namespace {

template <class T>
RowsOf<T> rows_as(const StridedOf<void>& matrix) {
  return {static_cast<T*>(matrix.data), matrix.row_stride};
}

template <class T>
RowsOf<T> rows_as(RowsOf<void> rows) {
  return {static_cast<T*>(rows.data), rows.stride};
}

/// Returns nothing unless the node has one constant scale and zero point, between f32 and bytes.
std::optional<ElementFunction> quantization_function(const Kernels& kernels,
                                                     const base::Quantize& node) {
  const std::optional<ByteQuantization> grid = byte_quantization_of(node);
  if (!grid) {
    return std::nullopt;
  }
  if (is(node, base::OpKind::kQuantize)) {
    return quantize_function(kernels, *grid);
  }
  const auto run = [kernel = kernels.quantization->dequantize, from = *grid](
                       Extent extent, const StridedOf<void>* x, RowsOf<void> y) {
    kernel(from, extent, rows_as<uint8_t>(*x), rows_as<float>(y));
  };
  return ElementFunction{run, 1, HXR_F32};
}

std::optional<ElementFunction> typed_function(const Kernels& kernels, Node node, base::OpKind op) {
  const size_t arity = node.num_inputs();
  const hxr_dtype result = node.output().dtype();
  const hxr_dtype bits =
      visit_bits(element_bytes(result), []<class Bits>(Bits) { return dtype_of<Bits>(); });
  const TypedKernel kernel =
      op == base::OpKind::kWhere || op == base::OpKind::kBitCast
          ? kernels.elementwise->find_typed(op, bits, bits)
          : kernels.elementwise->find_typed(op, node.input(arity - 1).dtype(), result);
  if (kernel == nullptr) {
    return std::nullopt;
  }
  const auto run = [=](Extent extent, const StridedOf<void>* operands, RowsOf<void> output) {
    std::array<RowsOf<const void>, ElementFunction::kMaxOperands> inputs;
    std::transform(operands, operands + arity, inputs.begin(),
                   [](const StridedOf<void>& operand) { return rows_as<const void>(operand); });
    kernel(extent, inputs.data(), output);
  };
  return ElementFunction{run, arity, result};
}

}  // namespace

UnaryFunction unary_function_of(const Kernels& kernels, Node node) {
  const ElementwiseKernels& table = *kernels.elementwise;
  if (const auto activation = base::as<base::Activation>(node)) {
    UnaryFunction function{
        table.activation(activation->kind()),
        {static_cast<float>(activation->alpha()), static_cast<float>(activation->beta())}};
    if (const auto bounds = activation->clamp_bounds()) {
      function.clamp = {static_cast<float>(bounds->min), static_cast<float>(bounds->max)};
    }
    return function;
  }
  if (const auto pair = sdk::as_fake_quantize(node)) {
    const int32_t least = pair->dtype == HXR_I8 ? INT8_MIN : 0;
    return {table.fake_quantize,
            {pair->quantization.scale, static_cast<float>(least - pair->quantization.zero)}};
  }
  return {find_kernel(table.unary, base::op_kind(node))};
}

sdk::EpilogueRules activation_rules(const Kernels& kernels) {
  const auto has_kernel = [&kernels](Node node) {
    return !unary_function_of(kernels, node).is_identity();
  };
  return {.activation = has_kernel, .fake_quantize = true};
}

ElementFunction element_function(const UnaryFunction& function) {
  const auto run = [function](Extent extent, const StridedOf<void>* x, RowsOf<void> y) {
    function.kernel(function.parameters, extent, rows_as<float>(*x), rows_as<float>(y));
  };
  return {run, 1, HXR_F32};
}

ElementFunction element_function(BinaryKernel kernel) {
  const auto run = [kernel](Extent extent, const StridedOf<void>* operands, RowsOf<void> output) {
    const auto operand = [&](size_t i) {
      return BinaryOperand{rows_as<float>(operands[i]), operands[i].column_stride == 0};
    };
    kernel(extent, operand(0), operand(1), rows_as<float>(output));
  };
  return {run, 2, HXR_F32, /*takes_broadcasts=*/true};
}

ElementFunction quantize_function(const Kernels& kernels, ByteQuantization to) {
  const auto run = [kernel = kernels.quantization->quantize, to](
                       Extent extent, const StridedOf<void>* x, RowsOf<void> y) {
    kernel(to, extent, rows_as<float>(*x), rows_as<uint8_t>(y));
  };
  return {run, 1, to.dtype()};
}

ElementFunction sum_function(const Kernels& kernels, const QuantizedSum& sum) {
  const auto run = [kernel = kernels.quantization->add, sum](
                       Extent extent, const StridedOf<void>* terms, RowsOf<void> y) {
    kernel(sum, extent, rows_as<uint8_t>(terms[0]), rows_as<uint8_t>(terms[1]),
           rows_as<uint8_t>(y));
  };
  return {run, 2, sum.to.dtype()};
}

std::optional<ElementFunction> element_function_of(const Kernels& kernels, Node node) {
  using enum base::OpKind;
  const base::OpKind op = base::op_kind(node);
  if (op > kDequantize && op != kActivation) {
    return std::nullopt;
  }
  if (op == kQuantize || op == kDequantize) {
    return quantization_function(kernels, base::Quantize(node));
  }
  if (node.output().dtype() == HXR_F32) {
    if (const BinaryKernel kernel = find_kernel(kernels.elementwise->binary, op)) {
      return element_function(kernel);
    }
    if (const UnaryFunction function = unary_function_of(kernels, node); !function.is_identity()) {
      return element_function(function);
    }
  }
  return typed_function(kernels, node, op);
}

}  // namespace hexrun::cpu
