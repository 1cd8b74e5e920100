#include "passes/unsupported.hpp"

namespace hexrun::core {

void UnsupportedNodes::add(const Node& node, const std::string& reason) {
  const Operation& operation = node.operation();
  const std::string op = operation.op == operation.source_op
                             ? text(operation.domain, ".", operation.op)
                             : operation.source_op;
  for (Group& group : groups_) {
    if (group.op == op && group.reason == reason) {
      ++group.nodes;
      return;
    }
  }
  groups_.push_back({op, reason, node.label(), 1});
}

void UnsupportedNodes::throw_if_any(std::string_view heading) const {
  if (groups_.empty()) {
    return;
  }
  std::string message(heading);
  for (const Group& group : groups_) {
    message +=
        text("\n  ", group.op, " (node '", group.first_node.name, "'",
             group.nodes > 1 ? text(" and ", group.nodes - 1, " more") : "", "): ", group.reason);
  }
  const Group& first = groups_.front();
  throw Error(HXR_ERROR_UNSUPPORTED, message,
              {.reason = first.reason, .node = first.first_node.name, .op = first.first_node.op});
}

}  // namespace hexrun::core
