#include "passes/pins.hpp"

#include <set>

#include "internal/suggestion.hpp"

namespace hexrun::core {
namespace {

void collect_names(const Graph& graph, std::string Operation::*field,
                   std::vector<std::string>& names) {
  for (const Node& node : graph.nodes()) {
    names.push_back(node.operation().*field);
    for (const auto& attribute : node.operation().attributes) {
      if (attribute->body() != nullptr) {
        collect_names(*attribute->body(), field, names);
      }
    }
  }
}

std::set<const Node*> absorbed_by(const Node& last, const Values& results) {
  std::set<const Node*> absorbed{&last};
  const auto survives = [&](const Value* value) {
    const auto remains = [&](const Node* user) { return !absorbed.contains(user); };
    return value->is_output() || std::ranges::count(results, value) > 0 ||
           std::ranges::any_of(value->users(), remains);
  };
  for (Values unread = last.inputs(); !unread.empty();) {
    const Node* node = unread.back() != nullptr ? unread.back()->producer() : nullptr;
    unread.pop_back();
    if (node != nullptr && std::ranges::none_of(node->outputs(), survives) &&
        absorbed.insert(node).second) {
      unread.insert(unread.end(), node->inputs().begin(), node->inputs().end());
    }
  }
  return absorbed;
}

}  // namespace

void Pins::apply(Node& node) const {
  if (const auto own = nodes.find(node.operation().name); own != nodes.end()) {
    node.pin = own->second;
  } else if (operators.contains(node.operation().source_op)) {
    node.pin = operators.at(node.operation().source_op);
  }
}

std::optional<std::string> pin_after_rewrite(const Node& node, const Values& results,
                                             std::span<Node* const> added) {
  std::set<const Node*> merged = absorbed_by(node, results);
  // A node that is only skipped leaves no work. Otherwise, whoever makes its result does that work.
  for (const Value* result : results) {
    const auto is_merged = [&](const Node* user) { return merged.contains(user); };
    if (result != nullptr && result->producer() != nullptr &&
        std::ranges::count(added, result->producer()) == 0 &&
        std::ranges::none_of(result->users(), is_merged)) {
      merged.insert(result->producer());
    }
  }
  std::set<std::string> pins;
  for (const Node* one : merged) {
    if (!one->pin.empty() || one->has_flag(HXR_OP_HAS_MACS)) {
      pins.insert(one->pin);
    }
  }
  if (pins.size() > 1) {
    return std::nullopt;
  }
  return pins.empty() ? "" : *pins.begin();
}

void Pins::check(const Graph& source) const {
  const auto check_kind = [&](const auto& pins, std::string Operation::*field, const char* kind) {
    std::vector<std::string> names;
    if (!pins.empty()) {
      collect_names(source, field, names);
    }
    for (const auto& [name, device] : pins) {
      if (std::ranges::count(names, name) == 0) {
        fail(HXR_ERROR_USAGE, "the model has no ", kind, " '", name, "' to pin",
             suggestion(name, names));
      }
    }
  };
  check_kind(nodes, &Operation::name, "node");
  check_kind(operators, &Operation::source_op, "operator");
}

}  // namespace hexrun::core
