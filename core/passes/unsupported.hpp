// Collects every node that cannot run, so that the user hears of all of them at once.
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

class UnsupportedNodes {
 public:
  /// The nodes that have one operator and one reason.
  struct Group {
    std::string op;
    std::string reason;
    NodeLabel first_node;
    size_t nodes;
  };

  void add(const Node& node, const std::string& reason);
  const std::vector<Group>& groups() const { return groups_; }

  /// Throws `heading` and a line for each group, if there are any. The error's fields are those of
  /// the first group.
  void throw_if_any(std::string_view heading) const;

 private:
  std::vector<Group> groups_;
};

}  // namespace hexrun::core
