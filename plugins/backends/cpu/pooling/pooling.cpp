// Max pooling and average pooling, on the depthwise convolution's general kernel.
#include "cpu/depthwise/sliding_window.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

template <WindowKind Kind>
Operation compile_pool(Compiler& compiler, Node node) {
  const base::Pool pool(node);
  compiler.keep(pool.x());
  const sdk::Epilogue fused = compiler.fuse(activation_rules(compiler.kernels()));
  const UnaryFunction activation = unary_function_of(compiler.kernels(), fused.activation);
  return [=, result = fused.output()](Planner& planner) {
    const Order order = channels_last(pool.x().rank());
    const View input = as_image(planner.contiguous(pool.x(), order));
    const View output = as_image(planner.produce(result, order));
    const WindowProblem problem{
        .kind = Kind,
        .input = input,
        .epilogue = {.output = output, .residual = output, .activation = activation},
        .window = pool.window(planner.integers(pool.pads())),
        .count_pads = pool.count_pads(),
    };
    planner.add_row_step("pool", {input, output}, sliding_window_work(planner, problem));
  };
}

void check_pool(Node node) { require_image(base::Pool(node).x()); }

}  // namespace

OperatorRows pooling_operators() {
  return {
      {OpKind::kMaxPool, compile_pool<WindowKind::kMax>, check_pool},
      {OpKind::kAveragePool, compile_pool<WindowKind::kSum>, check_pool},
  };
}

}  // namespace hexrun::cpu
