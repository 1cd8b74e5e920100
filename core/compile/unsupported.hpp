// Collects every node that cannot run, so that the user hears of all of them at once.
#pragma once

#include "graph/graph.hpp"

namespace hexrun::core {

class Unsupported {
 public:
  /// The nodes that have one operator and one reason.
  struct Group {
    std::string op;
    std::string reason;
    std::string first_node;
    size_t nodes;
  };

  void add(const Node& node, const std::string& reason);
  const std::vector<Group>& groups() const { return groups_; }

  /// Throws `heading` and a line for each group, if there are any.
  void refuse(std::string_view heading) const;

 private:
  std::vector<Group> groups_;
};

}  // namespace hexrun::core
