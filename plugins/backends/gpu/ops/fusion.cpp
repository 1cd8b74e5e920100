#include "gpu/ops/fusion.hpp"

#include "gpu/ops/operators.hpp"
#include "hexrun/sdk/fusion.hpp"

namespace hexrun::gpu {
namespace {

/// The node that reads it, if no other does and it does not leave the partition.
Node sole_reader(Value value) {
  const auto users = value.users();
  const bool is_sole = !value.is_output() && !users.empty() &&
                       std::ranges::count(users, users[0]) == std::ssize(users);
  return is_sole ? users[0] : nullptr;
}

/// The input that a chain starts on: the condition of a choice, or else the first that is computed.
Value running_input(Node node) {
  const bool takes_second = node.num_inputs() == 2 && node.input(0).is_constant();
  return node.input(takes_second ? 1 : 0);
}

Unit start_unit(Node node) {
  Unit unit{.kind = find_operator(node.op()), .result = node.output(), .nodes = {node.get()}};
  if (unit.kind != nullptr) {
    unit.head = node;
    unit.fill = node.is("pad") ? static_cast<float>(*node.input(2).scalar()) : 0;
    unit.start = node.output();
  } else {
    unit.start = running_input(node);
    unit.chain = *extended({}, node, unit.start, true);
  }
  return unit;
}

/// A head may put one instruction of its own before the chain, and one operand if that is a bias.
bool fits(const Unit& unit, const Chain& chain) {
  const size_t own_operands = unit.head && unit.head.input(3) ? 1 : 0;
  return chain.instructions.size() < LONGEST_CHAIN &&
         chain.operands.size() + own_operands <= SLOTS - SLOT_CHAIN;
}

Unit longest_unit(Node head, const sdk::NodeSet& taken) {
  Unit unit = start_unit(head);
  while (unit.kind == nullptr || unit.kind->takes_chain) {
    const Node next = sole_reader(unit.result);
    if (!next || !is_elementwise(next.op()) || taken.contains(next.get())) {
      break;
    }
    const std::optional<Chain> longer = extended(unit.chain, next, unit.result, false);
    if (!longer || !fits(unit, *longer)) {
      break;
    }
    unit.chain = *longer;
    unit.result = next.output();
    unit.nodes.push_back(next.get());
  }
  return unit;
}

}  // namespace

std::vector<Unit> fuse(const sdk::Graph& graph, bool enabled) {
  return sdk::fuse_nodes<Unit>(graph, [&](Node head, const sdk::NodeSet& taken) {
    return enabled ? longest_unit(head, taken) : start_unit(head);
  });
}

}  // namespace hexrun::gpu
