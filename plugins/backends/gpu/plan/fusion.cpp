#include "gpu/plan/fusion.hpp"

#include <set>

#include "gpu/ops/operators.hpp"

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

}  // namespace

// A unit runs where its last node stood, by when all its operands have been made.
std::vector<Unit> fuse(const sdk::Graph& graph, bool enabled) {
  std::set<const hxr_node*> taken;
  std::map<const hxr_node*, Unit> by_last_node;
  std::vector<Unit> units;
  for (const Node node : graph.nodes) {
    if (taken.insert(node.get()).second) {
      Unit unit = start_unit(node);
      while (enabled && (unit.kind == nullptr || unit.kind->takes_chain)) {
        const Node next = sole_reader(unit.result);
        const bool is_free = next && is_elementwise(next.op()) && !taken.contains(next.get());
        const std::optional<Chain> longer =
            is_free ? extended(unit.chain, next, unit.result, false) : std::nullopt;
        if (!longer || !fits(unit, *longer)) {
          break;
        }
        unit.chain = *longer;
        unit.result = next.output();
        taken.insert(unit.nodes.emplace_back(next.get()));
      }
      by_last_node[unit.nodes.back()] = unit;
    }
    if (const auto ending = by_last_node.find(node.get()); ending != by_last_node.end()) {
      units.push_back(std::move(ending->second));
    }
  }
  return units;
}

}  // namespace hexrun::gpu
