#include "cpu/compute/matrices.hpp"

namespace hexrun::cpu {
namespace {

/// The first matrix of a stack, as an image of one row whose channels are its columns.
View first_matrix(const View& stack) {
  const size_t row = stack.shape.size() - 2;
  return {stack.buffer,
          stack.offset,
          {1, stack.shape[row + 1], 1, stack.shape[row]},
          {0, 1, 0, stack.strides[row]}};
}

/// One matrix with the rows of all, if they are evenly spaced.
std::optional<View> all_rows(const View& stack) {
  const Dims leading = Dims(stack.shape).first(stack.shape.size() - 1);
  return stack.reshaped(Axes{count_elements(leading), stack.shape.back()});
}

}  // namespace

GemmProblem matrix_problem(View left, const std::optional<View>& right, Destination to) {
  // With one matrix on the right, the stack on the left is best run as one tall matrix.
  const auto input = all_rows(left);
  const auto output = all_rows(to.output);
  const auto residual = all_rows(to.residual);
  if ((!right || right->shape.size() == 2) && input && output && residual) {
    left = *input;
    to.output = *output;
    to.residual = *residual;
  }
  const Axes stack = stack_of(to.output.shape);
  const auto steps = [&](const View& view) {
    return sdk::broadcast_strides(stack_of(view.shape), stack_of(view.strides), stack.size());
  };
  const Axes still(stack.size());
  return {.input = first_matrix(left),
          .destination = to.map(first_matrix),
          .groups = {stack,
                     {steps(left), right ? steps(*right) : still, still, steps(to.output),
                      steps(to.residual)}},
          .computed_weights = right};
}

void add_matrix_step(Planner& planner, const GemmProblem& problem) {
  std::vector<View> touched = problem.destination.images(problem.input);
  std::ranges::copy(problem.other_operands(), std::back_inserter(touched));
  planner.step(problem.kernel_name(), touched,
               [pass = gemm_pass(planner, problem)](const Frame& frame) { pass->run(frame); });
}

sdk::Constant take_bias(Compiler& compiler, int64_t columns) {
  const Value term = compiler.next_operand("add");
  if (!term || !term.is_constant() || term.rank() != 1 || term.shape()[0] != columns) {
    return {};
  }
  compiler.take(compiler.next());
  return term.load();
}

}  // namespace hexrun::cpu
