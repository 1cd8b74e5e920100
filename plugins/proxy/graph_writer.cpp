#include "proxy/graph_writer.hpp"

#include <unordered_map>
#include <unordered_set>

#include "proxy/wire/protocol.hpp"

namespace hexrun::isolation {
namespace {

using sdk::Node;
using sdk::Value;
using Nodes = std::vector<Node>;
using Values = std::vector<Value>;

constexpr size_t kNeighbours = 64;

/// Each once: the constants, or else the other values, that the nodes read and do not make.
Values read_from_outside(const Nodes& nodes, bool constants) {
  Values found;
  std::unordered_set<const hxr_value*> seen{nullptr};
  for (const Node node : nodes) {
    for (const Value input : node.inputs()) {
      if (seen.insert(input.get()).second && input.is_constant() == constants) {
        found.push_back(input);
      }
    }
    std::ranges::for_each(node.outputs(), [&](Value output) { seen.insert(output.get()); });
  }
  return found;
}

class GraphWriter {
 public:
  WrittenGraph write(const Values& inputs, const Nodes& nodes, const Values& outputs) {
    define(inputs);
    define(read_from_outside(nodes, true));
    out_.message.put(nodes.size());
    for (const Node node : nodes) {
      out_.message.put(node.get()->domain, node.op(), node.version(), node.name());
      out_.message.put(node.attributes().size());
      std::ranges::for_each(node.attributes(), [&](auto* one) { write_attribute(*one); });
      refer_to(node.inputs());
      define(node.outputs());
    }
    refer_to(outputs);
    return std::move(out_);
  }

 private:
  void define(const Values& values) {
    out_.message.put(values.size());
    for (const Value value : values) {
      const double* range = value.get()->range;
      out_.message.put(value.name(), value.type(), std::span(range, range != nullptr ? 2 : 0));
      numbers_[value.get()] = out_.values.size();
      out_.values.push_back(value);
    }
  }

  void refer_to(const Values& values) {
    out_.message.put(values.size());
    for (const Value value : values) {
      out_.message.put(value ? numbers_.at(value.get()) : kNoValue);
    }
  }

  void write_attribute(const hxr_attribute& attribute) {
    Writer& message = out_.message;
    message.put(attribute.name, attribute.kind, attribute.count);
    switch (attribute.kind) {
      case HXR_ATTRIBUTE_INTS:
        return message.put(std::span(static_cast<const int64_t*>(attribute.data), attribute.count));
      case HXR_ATTRIBUTE_FLOATS:
        return message.put(std::span(static_cast<const double*>(attribute.data), attribute.count));
      case HXR_ATTRIBUTE_STRINGS:
        for (size_t i = 0; i < attribute.count; ++i) {
          message.put(std::string_view(static_cast<const char* const*>(attribute.data)[i],
                                       attribute.lengths[i]));
        }
        return;
      case HXR_ATTRIBUTE_TENSOR:
        return message.put_whole(*static_cast<const hxr_tensor*>(attribute.data));
      default:
        fail(HXR_ERROR_UNSUPPORTED, "the attribute '", attribute.name, "' cannot go to a worker");
    }
  }

  WrittenGraph out_;
  std::unordered_map<const hxr_value*, size_t> numbers_;
};

/// Breadth first, along producers and users. A shared constant does not make nodes neighbours.
Nodes nearest_to(Node centre) {
  Nodes nodes{centre};
  const auto meet = [&](Node other) {
    if (other && nodes.size() <= kNeighbours && std::ranges::count(nodes, other) == 0) {
      nodes.push_back(other);
    }
  };
  for (size_t next = 0; next < nodes.size(); ++next) {  // NOLINT: it grows in the loop.
    const Node node = nodes[next];
    for (const Value input : node.inputs()) {
      meet(input ? input.producer() : Node());
    }
    for (const Value output : node.outputs()) {
      for (size_t i = 0; i < output.users().size() && nodes.size() <= kNeighbours; ++i) {
        meet(output.users()[i]);
      }
    }
  }
  return nodes;
}

/// Appends the node, after those of its ancestors that are among `chosen`.
void add_in_order(Node node, const Nodes& chosen, Nodes& ordered) {
  if (std::ranges::count(chosen, node) > 0 && std::ranges::count(ordered, node) == 0) {
    for (const Value input : node.inputs()) {
      add_in_order(input ? input.producer() : Node(), chosen, ordered);
    }
    ordered.push_back(node);
  }
}

}  // namespace

WrittenGraph write_partition(const sdk::Graph& partition) {
  return GraphWriter().write(partition.inputs, partition.nodes, partition.outputs);
}

WrittenGraph write_surroundings(Node node) {
  const Nodes chosen = nearest_to(node);
  Nodes nodes;
  std::ranges::for_each(chosen, [&](Node one) { add_in_order(one, chosen, nodes); });

  const Values inputs = read_from_outside(nodes, false);
  Values outputs = inputs;
  for (const Node one : nodes) {
    std::ranges::copy(one.outputs(), std::back_inserter(outputs));
  }
  const auto is_chosen = [&](Node user) { return std::ranges::count(chosen, user) > 0; };
  std::erase_if(outputs, [&](Value value) {
    return !value.is_output() && std::ranges::all_of(value.users(), is_chosen);
  });
  return GraphWriter().write(inputs, nodes, outputs);
}

}  // namespace hexrun::isolation
