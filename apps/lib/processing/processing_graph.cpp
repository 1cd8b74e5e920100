#include "lib/processing/processing_graph.hpp"

namespace hexrun::deploy {
namespace {

RuntimeOptions with_vision_plugin(RuntimeOptions options) {
  options.extras.emplace_back("opset-vision");
  return options;
}

/// Calls `action`, and drops the node and the device from any Error that it throws.
template <class Action>
auto without_node_context(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    const ErrorFields fields = error.fields();
    throw Error(error.status(), fields.node.empty() ? error.what() : fields.reason);
  }
}

GraphBuilder single_op_graph(const std::string& op, const std::vector<GraphBuilder::Input>& inputs,
                             size_t num_outputs, sdk::Attributes attributes) {
  GraphBuilder graph;
  GraphBuilder::Names operands;
  for (const auto& [name, dtype, shape] : inputs) {
    operands.push_back(graph.input(name, dtype, shape));
  }
  for (const std::string& output :
       add_vision_node(graph, op, operands, num_outputs, std::move(attributes))) {
    graph.output(output);
  }
  return graph;
}

}  // namespace

ProcessingRuntime::ProcessingRuntime(RuntimeOptions plugins, SessionOptions limits)
    : runtime(with_vision_plugin(std::move(plugins))), options(std::move(limits)) {}

GraphBuilder::Names add_vision_node(GraphBuilder& graph, std::string op, GraphBuilder::Names inputs,
                                    size_t num_outputs, sdk::Attributes attributes) {
  return graph.node({.op = std::move(op),
                     .inputs = std::move(inputs),
                     .attributes = std::move(attributes),
                     .outputs = GraphBuilder::Names(num_outputs),
                     .domain = "vision"});
}

ProcessingGraph::ProcessingGraph(const ProcessingRuntime& processing, const GraphBuilder& graph)
    : session_(without_node_context(
          [&] { return Session(graph.build(processing.runtime), processing.options); })) {}

ProcessingGraph::ProcessingGraph(const ProcessingRuntime& processing, const std::string& op,
                                 const std::vector<GraphBuilder::Input>& inputs, size_t num_outputs,
                                 sdk::Attributes attributes)
    : ProcessingGraph(processing, single_op_graph(op, inputs, num_outputs, std::move(attributes))) {
}

Result ProcessingGraph::run(const std::vector<TensorView>& inputs,
                            const Cancelled& cancelled) const {
  return without_node_context([&] { return session_.run(inputs, {.cancelled = cancelled}); });
}

}  // namespace hexrun::deploy
