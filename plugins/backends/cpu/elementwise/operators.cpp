// The operators of one float or two that no GEMM has taken into its epilogue.
#include "cpu/elementwise/steps.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

Operation compile_unary(Compiler& compiler, Node node) {
  const Value x = compiler.keep(base::Unary(node).x());
  return [=, function = unary_function_of(compiler.kernels(), node)](Planner& planner) {
    plan_unary(planner, function, planner.view(x), node.output());
  };
}

Operation compile_binary(Compiler& compiler, Node node) {
  const Kernels& kernels = compiler.kernels();
  const base::Binary binary(node);
  compiler.keep_inputs(node);
  const BinaryKernel kernel = find_kernel(kernels.elementwise->binary, base::op_kind(node));
  const sdk::Epilogue fused = compiler.fuse(activation_rules(kernels));
  const UnaryFunction activation = unary_function_of(kernels, fused.activation);
  return [=, output = fused.output()](Planner& planner) {
    plan_binary(planner,
                {kernel, planner.view(binary.a()), planner.view(binary.b()), activation, output});
  };
}

}  // namespace

OperatorRows elementwise_operators(const Kernels& kernels) {
  OperatorRows rows{{OpKind::kActivation, compile_unary}};
  for (const auto& row : kernels.elementwise->unary) {
    rows.push_back({row.op, compile_unary});
  }
  for (const auto& row : kernels.elementwise->binary) {
    rows.push_back({row.op, compile_binary});
  }
  return rows;
}

}  // namespace hexrun::cpu
