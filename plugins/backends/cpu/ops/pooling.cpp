// The largest and the mean of a sliding window.
#include "cpu/compute/window_pass.hpp"

namespace hexrun::cpu {
namespace {

Operation compile_pool(Compiler& compiler, Node node) {
  const Value x = compiler.operand(node.input(0));
  const Unary activation = take_activation(compiler);
  return [=, result = compiler.result()](Planner& planner) {
    const Order order = channels_last(x.rank());
    const View input = as_image(planner.contiguous(x, order));
    const View output = as_image(planner.produce(result, order));
    const WindowProblem problem{
        .kind = node.is("max_pool") ? WindowKind::kMax : WindowKind::kSum,
        .input = input,
        .destination = {.output = output, .residual = output, .first = activation},
        .window = base::window_of(node, node.ints("window"),
                                  planner.tensor(node.input(1)).elements<const int64_t>()),
        .count_pads = node.flag("count_pads"),
    };
    planner.row_step("pool", {input, output}, window_pass(planner, problem));
  };
}

}  // namespace

OperationKinds pooling_operations() {
  return {{"max_pool", compile_pool, require_image}, {"average_pool", compile_pool, require_image}};
}

}  // namespace hexrun::cpu
