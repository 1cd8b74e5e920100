#include "ir/verify.hpp"

#include <set>

namespace hexrun::core {
namespace {

void verify_count(size_t count, uint32_t least, uint32_t most, std::string_view noun) {
  require(count >= least, "the node has ", count, " ", noun, ", but its operator needs at least ",
          least);
  require(count <= most, "the node has ", count, " ", noun, ", but its operator takes at most ",
          most);
}

class Definitions {
 public:
  explicit Definitions(const Graph& graph) : graph_(graph), defined_(graph.values().size()) {}

  void define(const Value& value) {
    require(&value.graph() == &graph_ && !defined_[value.id()], "'", value.name(),
            "' is defined twice");
    defined_[value.id()] = true;
  }

  void use(const Value& value) const {
    require(&value.graph() == &graph_ && (value.is_constant() || defined_[value.id()]), "'",
            value.name(), "' is used before it is defined");
  }

 private:
  const Graph& graph_;
  std::vector<bool> defined_;
};

void verify_node(const Node& node, Definitions& definitions) {
  for (const Value* input : node.inputs()) {
    if (input != nullptr) {
      definitions.use(*input);
    }
  }
  for (const Value* output : node.outputs()) {
    definitions.define(*output);
  }
  std::set<std::string_view> names;
  for (const auto& attribute : node.operation().attributes) {
    require(names.insert(attribute->name).second, "the node has two attributes named '",
            attribute->name, "'");
    if (attribute->body() != nullptr) {
      verify(*attribute->body());
    }
  }
  if (node.operation().definition != nullptr) {
    verify_arity(node);
  }
}

}  // namespace

void verify_arity(const Node& node) {
  const hxr_op& op = node.definition();
  const size_t operands = node.inputs().size() - node.operation().num_captures;
  verify_count(operands, op.min_inputs, op.max_inputs, "inputs");
  verify_count(node.outputs().size(), op.min_outputs, op.max_outputs, "outputs");
  const size_t needed = op.max_inputs == HXR_UNLIMITED ? operands : op.min_inputs;
  for (size_t i = 0; i < needed; ++i) {
    require(node.inputs()[i] != nullptr, "input ", i, " is required, but is left out");
  }
}

void verify_attributes(const Node& node) {
  if (node.definition().attributes == nullptr) {
    return;
  }
  const std::string known = text(" ", node.definition().attributes, " ");
  for (const auto& attribute : node.operation().attributes) {
    const std::string_view name = attribute->name;
    const bool is_word = name.find(' ') == std::string_view::npos;
    supported_if(is_word && known.find(text(" ", name, " ")) != std::string::npos,
                 "the attribute '", name, "' is not implemented");
  }
}

void verify(const Graph& graph) {
  Definitions definitions(graph);
  for (const Value* input : graph.inputs()) {
    definitions.define(*input);
  }
  for (const Node& node : graph.nodes()) {
    in_node([&] { verify_node(node, definitions); }, node.label());
  }
  for (const Graph::Output& output : graph.outputs()) {
    definitions.use(*output.value);
  }
}

}  // namespace hexrun::core
