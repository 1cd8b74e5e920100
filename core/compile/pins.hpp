// The user's choice of a device for single nodes, or for all the nodes of an operator.
#pragma once

#include <map>

#include "graph/graph.hpp"

namespace hexrun::core {

/// Devices' names, by the model's own names for its nodes and its operators.
struct Pins {
  /// Null if it is free. A node's pin comes before its operator's.
  const std::string* device_of(const Node& node) const;

  /// Throws if a pin names nothing in the model.
  void check(const Graph& source) const;

  std::map<std::string, std::string> nodes;
  std::map<std::string, std::string> operators;
};

}  // namespace hexrun::core
