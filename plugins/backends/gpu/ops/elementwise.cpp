// Turns elementwise nodes into the instructions of a chain.
#include <cmath>

#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

struct Function {
  int op;
  /// Is also the other operand, where a node of one input is done by an OP of two.
  float alpha = 0;
  float beta = 0;
  const char* alpha_attribute = nullptr;
  const char* beta_attribute = nullptr;
};

const std::map<std::string_view, Function>& functions() {
  static const std::map<std::string_view, Function> all{
      {"add", {OP_ADD}},
      {"sub", {OP_SUB}},
      {"mul", {OP_MUL}},
      {"div", {OP_DIV}},
      {"pow", {OP_POW}},
      {"max", {OP_MAX}},
      {"min", {OP_MIN}},
      {"prelu", {OP_PRELU}},
      {"equal", {OP_EQUAL}},
      {"less", {OP_LESS}},
      {"less_equal", {OP_LESS_EQUAL}},
      {"and", {OP_MUL}},
      {"or", {OP_MAX}},
      {"where", {OP_SELECT}},
      {"not", {OP_EQUAL, 0}},
      {"neg", {OP_MUL, -1}},
      {"cast", {OP_MUL, 1}},
      {"relu", {OP_CLAMP, 0, INFINITY}},
      {"clamp", {OP_CLAMP, 0, 0, "min", "max"}},
      {"leaky_relu", {OP_PRELU, 0, 0, "alpha"}},
      {"hard_sigmoid", {OP_HARD_SIGMOID, 0, 0, "alpha", "beta"}},
      {"hard_swish", {OP_HARD_SWISH, 0, 0, "alpha", "beta"}},
      {"abs", {OP_ABS}},
      {"floor", {OP_FLOOR}},
      {"ceil", {OP_CEIL}},
      {"round", {OP_ROUND}},
      {"round_away", {OP_ROUND_AWAY}},
      {"sqrt", {OP_SQRT}},
      {"exp", {OP_EXP}},
      {"log", {OP_LOG}},
      {"erf", {OP_ERF}},
      {"tanh", {OP_TANH}},
      {"sigmoid", {OP_SIGMOID}},
      {"silu", {OP_SILU}},
      {"gelu", {OP_GELU}},
      {"gelu_tanh", {OP_GELU_TANH}},
  };
  return all;
}

Instruction instruction_for(Node node) {
  const Function& function = functions().at(node.op());
  const auto number = [&](const char* attribute, float otherwise) {
    return attribute != nullptr ? static_cast<float>(node.real(attribute)) : otherwise;
  };
  return {.op = node.is("cast") && node.output().dtype() == HXR_BOOL ? OP_NOT_ZERO : function.op,
          .source = SOURCE_ALPHA,
          .alpha = number(function.alpha_attribute, function.alpha),
          .beta = number(function.beta_attribute, function.beta)};
}

int add_operand(Chain& chain, Value value) {
  chain.operands.push_back(value);
  return SLOT_CHAIN + static_cast<int>(chain.operands.size()) - 1;
}

}  // namespace

bool is_elementwise(std::string_view name) { return functions().contains(name); }

void check_elementwise(Node node) {
  for (const Value input : node.inputs()) {
    supported_if(is_stored_as_float(input.dtype()) || (node.is("cast") && is_index(input.dtype())),
                 "it does not compute on ", name_of(input.dtype()));
  }
  supported_if(is_stored_as_float(node.output().dtype()), "it does not make ",
               name_of(node.output().dtype()));
}

std::optional<Chain> extended(Chain chain, Node node, Value running, bool is_first) {
  Instruction instruction = instruction_for(node);
  if (node.is("where")) {
    const bool is_branch = node.input(1) == running || node.input(2) == running;
    if (node.input(0) != running || (is_branch && !is_first)) {
      return std::nullopt;
    }
    instruction.source = add_operand(chain, node.input(1));
    add_operand(chain, node.input(2));
  } else if (node.num_inputs() == 2) {
    instruction.is_swapped = node.input(0) != running ? 1 : 0;
    const Value other = node.input(1 - instruction.is_swapped);
    if (other == running) {
      instruction.source = SOURCE_SELF;
    } else if (const std::optional<double> scalar = other.scalar()) {
      instruction.alpha = static_cast<float>(*scalar);
    } else {
      instruction.source = add_operand(chain, other);
    }
  }
  chain.instructions.push_back(instruction);
  return chain;
}

}  // namespace hexrun::gpu
