#include "node_order.hpp"

#include <unordered_map>
#include <unordered_set>

namespace hexrun::onnx {
namespace {

std::vector<Name> names_read_by(const NodeProto& node);

std::vector<Name> outer_names(const GraphProto& body) {
  std::unordered_set<Name> own;
  std::vector<Name> read;
  for (const TensorProto& initializer : body.initializers) {
    own.insert(initializer.name);
  }
  for (const SparseTensorProto& initializer : body.sparse_initializers) {
    own.insert(initializer.values.name);
  }
  for (const ValueInfoProto& input : body.inputs) {
    own.insert(input.name);
  }
  for (const NodeProto& node : body.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    std::ranges::copy(names_read_by(node), std::back_inserter(read));
  }
  std::ranges::transform(body.outputs, std::back_inserter(read), &ValueInfoProto::name);
  std::erase_if(read, [&](Name name) { return own.contains(name); });
  return read;
}

std::vector<Name> names_read_by(const NodeProto& node) {
  std::vector<Name> names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    for (const GraphProto& body : attribute.graph) {
      std::ranges::copy(outer_names(body), std::back_inserter(names));
    }
  }
  return names;
}

}  // namespace

Name display_name(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::vector<const NodeProto*> sorted_nodes(const GraphProto& graph) {
  std::unordered_map<Name, const NodeProto*> producers;
  for (const NodeProto& node : graph.nodes) {
    for (const Name output : node.outputs) {
      producers.emplace(output, &node);
    }
  }
  producers.erase("");

  // A depth-first search with a stack of its own, since a chain may be as long as the graph.
  struct Visit {
    const NodeProto* node;
    std::vector<Name> unread;
  };
  std::vector<Visit> stack;
  std::unordered_map<const NodeProto*, bool> finished;
  const auto enter = [&](const NodeProto* node) {
    const auto [state, is_new] = finished.emplace(node, false);
    require(is_new || state->second, "the graph's nodes form a cycle through '",
            display_name(*node), "'");
    if (is_new) {
      stack.push_back({node, names_read_by(*node)});
    }
  };
  std::vector<const NodeProto*> sorted;
  for (const NodeProto& node : graph.nodes) {
    enter(&node);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      if (visit.unread.empty()) {
        finished[visit.node] = true;
        sorted.push_back(visit.node);
        stack.pop_back();
        continue;
      }
      const auto producer = producers.find(visit.unread.back());
      visit.unread.pop_back();
      if (producer != producers.end()) {
        enter(producer->second);
      }
    }
  }
  return sorted;
}

}  // namespace hexrun::onnx
