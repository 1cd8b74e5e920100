// Functions of one element or two that no product has absorbed.
#include "cpu/compute/epilogue.hpp"
#include "cpu/compute/pointwise.hpp"

namespace hexrun::cpu {
namespace {

Operation compile_unary(Compiler& compiler, Node node) {
  const Value x = compiler.operand(node.input(0));
  return [=, function = unary_of(node).value_or(Unary())](Planner& planner) {
    plan_unary(planner, function, planner.view(x), node.output());
  };
}

template <Binary Function>
Operation compile_binary(Compiler& compiler, Node node) {
  const Value a = compiler.operand(node.input(0));
  const Value b = compiler.operand(node.input(1));
  const Unary activation = take_activation(compiler);
  return [=, result = compiler.result()](Planner& planner) {
    plan_binary(planner, {Function, planner.view(a), planner.view(b), activation, result});
  };
}

}  // namespace

OperationKinds elementwise_operations() {
  using enum Binary;
  OperationKinds kinds{
      {"add", compile_binary<kAdd>},     {"sub", compile_binary<kSub>},
      {"mul", compile_binary<kMul>},     {"div", compile_binary<kDiv>},
      {"max", compile_binary<kMax>},     {"min", compile_binary<kMin>},
      {"prelu", compile_binary<kPrelu>},
  };
  for (const std::string_view name : unary_names()) {
    kinds.push_back({name, compile_unary});
  }
  return kinds;
}

}  // namespace hexrun::cpu
