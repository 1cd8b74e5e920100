// The operators `quantize` and `dequantize`, between floats and int8 or uint8.
//
// Only a node whose scale is computed comes here. One with constants is an elementwise function
// like any other: see `element_function_of`.
#include "cpu/plan/operator_table.hpp"
#include "cpu/quantization/parameters.hpp"
#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

template <class From, class To, auto Kernel>
Operation compile_quantize(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  const auto kernel = compiler.kernels().quantization->*Kernel;
  return [kernel, op = base::Quantize(node)](Planner& planner) {
    const View given = planner.view(op.x());
    const Order order = given.order();
    const View from = given.follows(order) ? given : planner.copy(given, order);
    const View to = planner.produce(op.output(), order);
    const QuantizationParameters parameters(planner, op.scale(), op.zero());
    const auto convert = [=](const Block<2>& block) {
      kernel(parameters.read(block.frame), block.extent, block.rows<From>(0), block.rows<To>(1));
    };
    planner.add_row_step(op.get()->op, {from, to}, block_loop<2>({from, to}, convert),
                         parameters.views());
  };
}

void check_quantize(Node node) {
  const base::Quantize op(node);
  QuantizationParameters::check(op.scale(), op.zero());
}

}  // namespace

OperatorRows quantization_operators() {
  return {
      {OpKind::kQuantize, compile_quantize<float, uint8_t, &QuantizationKernels::quantize>,
       check_quantize, kAnyType},
      {OpKind::kDequantize, compile_quantize<uint8_t, float, &QuantizationKernels::dequantize>,
       check_quantize},
  };
}

}  // namespace hexrun::cpu
