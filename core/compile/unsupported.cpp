#include "compile/unsupported.hpp"

namespace hexrun::core {

void Unsupported::add(const Node& node, const std::string& reason) {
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
  groups_.push_back({op, reason, operation.name, 1});
}

void Unsupported::refuse(std::string_view heading) const {
  if (groups_.empty()) {
    return;
  }
  std::string message(heading);
  for (const Group& group : groups_) {
    message +=
        text("\n  ", group.op, " (node '", group.first_node, "'",
             group.nodes > 1 ? text(" and ", group.nodes - 1, " more") : "", "): ", group.reason);
  }
  throw Error(HXR_ERROR_UNSUPPORTED, message);
}

}  // namespace hexrun::core
