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
    const Blocks<2> blocks(loops_over<2>({from, to}, order));
    const auto work = [=](const Frame& frame) {
      const auto down = blocks.rows().steps;
      blocks.parallel_for_each([&](const auto& at, Extent extent) {
        kernel(parameters.read(frame), extent, {frame.as<From>(from) + at[0], down[0]},
               {frame.as<To>(to) + at[1], down[1]});
      });
    };
    planner.step(node.get()->op, {from, to, parameters.scale, parameters.zero}, work);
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
