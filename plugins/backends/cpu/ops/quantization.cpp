// Between floats and quantised bytes.
#include "cpu/compute/blocks.hpp"
#include "cpu/compute/quantized.hpp"

namespace hexrun::cpu {
namespace {

template <class From, class To, auto Kernel>
Operation compile_conversion(Compiler& compiler, Node node) {
  compiler.operands(node);
  return [=, kernel = compiler.kernels().*Kernel](Planner& planner) {
    const View given = planner.view(node.input(0));
    const Order order = given.order();
    const View from = given.follows(order) ? given : planner.copy(given, order);
    const View to = planner.produce(node.output(), order);
    const ByteParameters parameters(planner, node, 1);
    const auto convert = [=](const Block<2>& block) {
      kernel(parameters.read(block.frame), block.extent, block.rows<From>(0), block.rows<To>(1));
    };
    planner.row_step(node.get()->op, {from, to}, block_pass<2>({from, to}, convert),
                     {parameters.scale, parameters.zero});
  };
}

void check_conversion(Node node) {
  supported_if(ByteParameters::suit(node, 1), "it takes bytes with one f32 scale");
}

}  // namespace

OperationKinds quantization_operations() {
  return {
      {"quantize", compile_conversion<float, uint8_t, &Kernels::quantize>, check_conversion,
       kAnyType},
      {"dequantize", compile_conversion<uint8_t, float, &Kernels::dequantize>, check_conversion},
  };
}

}  // namespace hexrun::cpu
