#include "compile/pins.hpp"

#include "hexrun/suggestion.hpp"

namespace hexrun::core {
namespace {

void collect(const Graph& graph, std::string Operation::*field, std::vector<std::string>& names) {
  for (const Node& node : graph.nodes()) {
    names.push_back(node.operation().*field);
    for (const auto& attribute : node.operation().attributes) {
      if (attribute->body() != nullptr) {
        collect(*attribute->body(), field, names);
      }
    }
  }
}

}  // namespace

const std::string* Pins::device_of(const Node& node) const {
  if (const auto found = nodes.find(node.operation().name); found != nodes.end()) {
    return &found->second;
  }
  const auto found = operators.find(node.operation().source_op);
  return found != operators.end() ? &found->second : nullptr;
}

void Pins::check(const Graph& source) const {
  const auto check_kind = [&](const auto& pins, std::string Operation::*field, const char* kind) {
    std::vector<std::string> names;
    if (!pins.empty()) {
      collect(source, field, names);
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
