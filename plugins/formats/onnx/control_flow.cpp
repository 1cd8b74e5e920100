#include "control_flow.hpp"

#include <utility>

#include "hexrun/onnx_dtype.hpp"

namespace hexrun::onnx {
namespace {

using sdk::Builder;
using sdk::Value;
using sdk::Values;

const GraphProto& graph_of(const NodeProto& node, Name name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  require(found != node.attributes.end() && found->graph.size() == 1, "it has no ", name);
  return found->graph[0];
}

void add_outputs(Builder body, const Values& values) {
  std::ranges::for_each(values, [&](Value value) { body.output("", value); });
}

Values add_branch(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                  const BodyImporter& import) {
  require(spec.inputs.size() == 1 && spec.inputs[0], "it needs one condition");
  for (const char* name : {"else_branch", "then_branch"}) {
    const GraphProto& graph = graph_of(node, name);
    require(graph.outputs.size() == spec.num_outputs, "it has ", spec.num_outputs,
            " outputs, but its ", name, " has ", graph.outputs.size());
    spec.attributes.emplace_back(
        name, builder.body([&](Builder body) { add_outputs(body, import(graph, body, {})); }));
  }
  spec.op = "branch";
  return builder.node(spec);
}

/// What a loop collects if it never runs. Extents that the file leaves open are 0.
Value nothing_of(Builder builder, const ValueInfoProto& declared) {
  Shape shape = declared.shape.value_or(Shape());
  std::ranges::replace(shape, HXR_UNKNOWN, 0);
  shape.insert(shape.begin(), 0);
  return builder.constant(
      {declared.elem_type != 0 ? from_onnx_dtype(declared.elem_type) : HXR_F32, shape});
}

/// The count of iterations and the condition are carried too, before the node's own values.
Values add_loop(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                const BodyImporter& import) {
  const GraphProto& graph = graph_of(node, "body");
  spec.inputs.resize(std::max<size_t>(spec.inputs.size(), 2));
  require(graph.inputs.size() >= spec.inputs.size() &&
              graph.outputs.size() + 1 >= spec.inputs.size() &&
              graph.outputs.size() > spec.num_outputs,
          "its body does not fit its inputs and outputs");
  const auto op = [&](Builder in, const char* name, const Values& operands) {
    return in.node({.op = name, .inputs = operands, .name = spec.name})[0];
  };
  const Value limit = spec.inputs[0];
  const Value condition = spec.inputs[1];
  // With a limit and no condition it is a plain count, which ignores its body's condition.
  const auto goes_on = [&](Builder in, Value count, Value holds) {
    const Value is_short = limit ? op(in, "less", {count, limit}) : holds;
    return limit && condition ? op(in, "and", {is_short, holds}) : is_short;
  };

  const size_t carried = spec.inputs.size();
  const auto fill = [&](Builder body) {
    Values inputs(carried);
    std::ranges::generate(inputs, [&] { return body.input("", {}); });
    const Values results = import(graph, body, inputs);
    const Value count = op(body, "add", {inputs[0], body.scalar(1, HXR_I64)});
    add_outputs(body, {goes_on(body, count, results[0]), count});
    add_outputs(body, results);
  };
  spec.inputs[0] = builder.scalar(0, HXR_I64);
  spec.inputs[1] = condition ? condition : builder.scalar(1, HXR_BOOL);
  spec.inputs.insert(spec.inputs.begin(), goes_on(builder, spec.inputs[0], spec.inputs[1]));
  for (const ValueInfoProto& collected : std::span(graph.outputs).subspan(carried - 1)) {
    spec.inputs.push_back(nothing_of(builder, collected));
  }
  spec.attributes.emplace_back("body", builder.body(fill));

  const size_t wanted = std::exchange(spec.num_outputs, graph.outputs.size() + 1);
  std::vector<const char*> names(spec.num_outputs);
  std::copy_n(spec.output_names, wanted, names.begin() + 2);
  spec.output_names = names.data();
  spec.op = "loop";
  const Values outputs = builder.node(spec);
  return {outputs.begin() + 2, outputs.begin() + 2 + static_cast<ptrdiff_t>(wanted)};
}

}  // namespace

bool is_control_flow(const NodeProto& node) {
  return node.op_type == "If" || node.op_type == "Loop";
}

Values add_control_flow(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                        const BodyImporter& import) {
  spec.domain = "core";
  spec.version = 1;
  return (node.op_type == "If" ? add_branch : add_loop)(node, builder, spec, import);
}

}  // namespace hexrun::onnx
