#include "cpu/elementwise/steps.hpp"

#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

/// Returns the innermost axis that has more than one element, if there is one.
std::optional<int64_t> inner_axis(Dims shape, const Order& order) {
  std::optional<int64_t> found;
  for (const int64_t axis : order) {
    found = shape[axis] > 1 ? axis : found;
  }
  return found;
}

/// Returns the operand broadcast to `shape`, and either contiguous or constant along the output's
/// rows. If it is neither, its distinct elements are copied.
View fit_operand(Planner& planner, const View& operand, Dims shape, const Order& order) {
  View broadcast = operand.broadcast_to(shape);
  const std::optional<int64_t> axis = inner_axis(shape, order);
  if (!axis || broadcast.strides[*axis] == 0 || broadcast.strides[*axis] == 1) {
    return broadcast;
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    broadcast.shape[i] = broadcast.strides[i] == 0 ? 1 : shape[i];
  }
  return planner.copy(broadcast, order).broadcast_to(shape);
}

/// Dynamic quantisation has a dozen such steps for each layer. They are quick only if they are
/// small, since a decoder's weights push every step out of the caches.
void plan_scalar_binary(Planner& planner, const BinaryProblem& problem) {
  const View to = planner.produce(problem.output, row_major(problem.output.rank()));
  const auto place = [](const View& view) { return std::pair(view.buffer, view.offset); };
  const auto work =
      [run = problem.kernel, activation = problem.activation,
       places = std::array{place(problem.a), place(problem.b), place(to)}](const Frame& frame) {
        const auto rows = [&](size_t i) {
          return Rows{frame.buffers()[places[i].first].as<float>() + places[i].second};
        };
        run({1, 1}, {rows(0), true}, {rows(1), true}, rows(2));
        activation.apply_in_place({1, 1}, rows(2));
      };
  planner.add_step("binary", {problem.a, problem.b, to}, work);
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

void plan_unary(Planner& planner, const UnaryFunction& function, const View& input, Value output) {
  const Order order = input.order();
  const View from = input.follows(order) ? input : planner.copy(input, order);
  const View to = planner.produce(output, order);
  const auto kernel = [function](const Block<2>& block) {
    function.kernel(function.parameters, block.extent, block.rows<float>(0), block.rows<float>(1));
  };
  planner.add_row_step("unary", {from, to}, block_loop<2>({from, to}, kernel));
}

void plan_binary(Planner& planner, const BinaryProblem& problem) {
  const Dims shape = planner.shape(problem.output);
  if (count_elements(shape) == 1) {
    return plan_scalar_binary(planner, problem);
  }
  const View& larger = problem.b.size() > problem.a.size() ? problem.b : problem.a;
  const Order order = larger.broadcast_to(shape).order();
  const View a = fit_operand(planner, problem.a, shape, order);
  const View b = fit_operand(planner, problem.b, shape, order);
  const View to = planner.produce(problem.output, order);
  const auto kernel = [run = problem.kernel,
                       activation = problem.activation](const Block<3>& block) {
    const auto operand = [&](size_t index) {
      return BinaryOperand{block.rows<float>(index), block.column_strides[index] == 0};
    };
    const Rows output = block.rows<float>(2);
    run(block.extent, operand(0), operand(1), output);
    activation.apply_in_place(block.extent, output);
  };
  planner.add_row_step("binary", {a, b, to}, block_loop<3>({a, b, to}, kernel));
}

}  // namespace hexrun::cpu
