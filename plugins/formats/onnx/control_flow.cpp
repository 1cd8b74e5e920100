#include "control_flow.hpp"

#include <utility>

#include "common/onnx_dtype.hpp"

namespace hexrun::onnx {
namespace {

using sdk::Builder;
using sdk::Value;
using sdk::Values;

const GraphProto& graph_of(const NodeProto& node, Name name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  require(found != node.attributes.end() && found->graph.size() == 1, "attribute '", name,
          "' must hold one graph, but is missing or holds none");
  return found->graph[0];
}

/// `signature` completes "the body must take ...".
void require_body_fits(bool fits, const NodeProto& node, const GraphProto& body,
                       std::string_view signature) {
  require(fits, "the body must take ", signature, ", but has ", body.inputs.size(), " inputs and ",
          body.outputs.size(), " outputs, where the node has ", node.inputs.size(), " and ",
          node.outputs.size());
}

void add_outputs(Builder body, const Values& values) {
  std::ranges::for_each(values, [&](Value value) { body.output("", value); });
}

Values add_branch(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                  const BodyImporter& import) {
  require(spec.inputs.size() == 1 && spec.inputs[0],
          "the condition must be given, as the only input, but the node has ", spec.inputs.size(),
          " inputs");
  for (const char* name : {"else_branch", "then_branch"}) {
    const GraphProto& graph = graph_of(node, name);
    require(graph.outputs.size() == spec.num_outputs, "the ", name, " must have the node's ",
            spec.num_outputs, " outputs, but has ", graph.outputs.size());
    spec.attributes.emplace_back(
        name, builder.body([&](Builder body) { add_outputs(body, import(graph, body, {})); }));
  }
  spec.op = "branch";
  spec.domain = "core";
  spec.version = 1;
  return builder.node(spec);
}

/// Returns the empty scan output of a loop that never runs, for when the host cannot infer one.
/// Dimensions that the file leaves open are 0.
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
  require_body_fits(graph.inputs.size() >= spec.inputs.size() &&
                        graph.outputs.size() + 1 >= spec.inputs.size() &&
                        graph.outputs.size() > spec.num_outputs,
                    node, graph,
                    "the index, the condition and the carried values, and give the condition, the "
                    "carried values and the scan outputs");
  const auto op = [&](Builder in, const char* name, const Values& operands) {
    return in.node({.op = name, .inputs = operands, .name = spec.name})[0];
  };
  const Value limit = spec.inputs[0];
  const Value condition = spec.inputs[1];
  // The specification ignores the body's condition if the node has none. ONNX Runtime does not, and
  // exporters count on that to write `break`.
  const auto goes_on = [&](Builder in, Value count, Value holds) {
    return limit ? op(in, "and", {op(in, "less", {count, limit}), holds}) : holds;
  };
  // A body may declare its index and its condition as scalars or as lists of one.
  const auto as_declared = [&](Builder in, Value value, const ValueInfoProto& declared) {
    return declared.shape ? op(in, "reshape", {value, in.ints(Shape(declared.shape->size(), 1))})
                          : value;
  };

  const size_t carried = spec.inputs.size();
  const auto fill = [&](Builder body) {
    Values inputs(carried);
    std::ranges::generate(inputs, [&] { return body.input("", {}); });
    const Value count = op(body, "add", {inputs[0], body.scalar(1, HXR_I64)});
    inputs[0] = as_declared(body, inputs[0], graph.inputs[0]);
    inputs[1] = as_declared(body, inputs[1], graph.inputs[1]);
    const Values results = import(graph, body, inputs);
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
  spec.domain = "core";
  spec.version = 1;
  const Values outputs = builder.node(spec);
  return {outputs.begin() + 2, outputs.begin() + 2 + static_cast<ptrdiff_t>(wanted)};
}

/// Adds nodes that carry the name of the one that is being read.
struct NodeWriter {
  Value base(const char* op, const Values& operands) const {
    return builder.node({.op = op, .inputs = operands, .name = name})[0];
  }

  Value onnx(const char* op, const Values& operands, const sdk::Attributes& attributes = {}) const {
    constexpr int32_t kVersion = 17;
    return builder.node({op, operands, attributes, 1, "onnx", kVersion, name})[0];
  }

  Value number(int64_t value) const { return builder.constant({HXR_I64, {}, &value}); }

  Builder builder;
  const char* name;
};

/// Builds one iteration from the index and the states, and returns the next states followed by the
/// scan outputs.
using LoopStep = std::function<Values(const NodeWriter&, Value index, const Values& states)>;

/// Adds a loop of `count` iterations, and returns the last states followed by the scan outputs.
/// `nothing` holds the scan outputs for a count of 0.
Values repeat(const NodeWriter& out, Value count, const Values& states, const Values& nothing,
              const LoopStep& step) {
  const auto fill = [&](Builder body) {
    const NodeWriter in{body, out.name};
    Values carried(1 + states.size());
    std::ranges::generate(carried, [&] { return body.input("", {}); });
    const Value next = in.base("add", {carried[0], in.number(1)});
    add_outputs(body, {in.base("less", {next, count}), next});
    add_outputs(body, step(in, carried[0], {carried.begin() + 1, carried.end()}));
  };
  Values operands{out.base("less", {out.number(0), count}), out.number(0)};
  operands.insert(operands.end(), states.begin(), states.end());
  operands.insert(operands.end(), nothing.begin(), nothing.end());
  const Values results = out.builder.node({"loop",
                                           operands,
                                           {{"body", out.builder.body(fill)}},
                                           operands.size() - 1,
                                           "core",
                                           1,
                                           out.name});
  return {results.begin() + 1, results.end()};
}

/// Gives the values the node's own names.
Values named(Builder builder, const sdk::NodeSpec& spec, Values values) {
  values.resize(spec.num_outputs);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = builder.node(
        {"Identity", {values[i]}, {}, 1, "onnx", 1, spec.name, spec.output_names + i})[0];
  }
  return values;
}

/// Entry `index` of a list attribute, which is all zeros if it is missing.
int64_t entry_of(const NodeProto& node, Name list, size_t index) {
  const auto found = std::ranges::find(node.attributes, list, &AttributeProto::name);
  if (found == node.attributes.end()) {
    return 0;
  }
  require(index < found->ints.size(), "attribute '", list, "' must have at least ", index + 1,
          " entries, but has ", found->ints.size());
  return found->ints[index];
}

void require_operands(const Values& operands) {
  require(!operands.empty() && std::ranges::all_of(operands, [](Value one) { return !!one; }),
          "the operator needs all of its inputs, and at least one, but one is left out");
}

/// A scan runs for its longest input, so that reading a shorter one is an error.
Value longer(const NodeWriter& out, Value count, Value input, int64_t axis) {
  return out.base("max",
                  {count, out.onnx("Gather", {out.onnx("Shape", {input}), out.number(axis)})});
}

Values scan(const NodeProto& node, const NodeWriter& out, const Values& operands,
            const BodyImporter& import) {
  const GraphProto& graph = graph_of(node, "body");
  const int64_t scanned = entry_of(node, "num_scan_inputs", 0);
  require_body_fits(
      scanned > 0 && scanned <= std::ssize(operands) && graph.inputs.size() == operands.size() &&
          graph.outputs.size() + scanned >= operands.size() &&
          graph.outputs.size() >= node.outputs.size(),
      node, graph,
      "each state and each of num_scan_inputs, and give the states and the scan outputs");
  const Values states(operands.begin(), operands.end() - scanned);
  const auto axis_of = [&](size_t input) { return entry_of(node, "scan_input_axes", input); };
  Value count = out.number(0);
  for (int64_t i = 0; i < scanned; ++i) {
    count = longer(out, count, operands[states.size() + i], axis_of(i));
  }
  const LoopStep step = [&](const NodeWriter& in, Value index, Values inputs) {
    for (int64_t i = 0; i < scanned; ++i) {
      const bool is_reversed =
          entry_of(node, "scan_input_directions", i) + entry_of(node, "directions", i) != 0;
      const Value place = is_reversed ? in.base("sub", {in.number(-1), index}) : index;
      inputs.push_back(
          in.onnx("Gather", {operands[states.size() + i], place}, {{"axis", axis_of(i)}}));
    }
    return import(graph, in.builder, inputs);
  };
  Values nothing;
  for (const ValueInfoProto& collected : std::span(graph.outputs).subspan(states.size())) {
    nothing.push_back(nothing_of(out.builder, collected));
  }
  Values results = repeat(out, count, states, nothing, step);
  for (size_t i = 0; i < nothing.size(); ++i) {
    Value& result = results[states.size() + i];
    result = out.onnx("scan_output", {result},
                      {{"axis", entry_of(node, "scan_output_axes", i)},
                       {"reverse", entry_of(node, "scan_output_directions", i)}});
  }
  return results;
}

/// In version 8 every input and output has a batch, whose items are scanned one by one.
Values add_scan(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                const BodyImporter& import) {
  const NodeWriter out{builder, spec.name};
  if (spec.version >= 9) {
    require_operands(spec.inputs);
    return named(builder, spec, scan(node, out, spec.inputs, import));
  }
  supported_if(!spec.inputs.empty() && !spec.inputs[0],
               "the input 'sequence_lens' of opset 8 is not implemented");
  const Values batches(spec.inputs.begin() + 1, spec.inputs.end());
  require_operands(batches);
  const LoopStep step = [&](const NodeWriter& in, Value index, const Values& /*states*/) {
    Values items = batches;
    std::ranges::for_each(items, [&](Value& item) { item = in.onnx("Gather", {item, index}); });
    return scan(node, in, items, import);
  };
  const Values nothing(graph_of(node, "body").outputs.size(), nothing_of(builder, {}));
  Value count = out.number(0);
  for (const Value batch : batches) {
    count = longer(out, count, batch, 0);
  }
  return named(builder, spec, repeat(out, count, {}, nothing, step));
}

Values add_sequence_map(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                        const BodyImporter& import) {
  const GraphProto& graph = graph_of(node, "body");
  require_operands(spec.inputs);
  require_body_fits(
      graph.inputs.size() == spec.inputs.size() && graph.outputs.size() == spec.num_outputs, node,
      graph, "a value for each input, and give one for each output");
  const NodeWriter out{builder, spec.name};
  const LoopStep step = [&](const NodeWriter& in, Value index, Values sequences) {
    Values items = spec.inputs;
    std::ranges::for_each(items, [&](Value& item) {
      item = in.onnx("item_or_whole", {item, index});
    });
    std::ranges::transform(sequences, import(graph, in.builder, items), sequences.begin(),
                           [&](Value sequence, Value item) {
                             return in.onnx("SequenceInsert", {sequence, item});
                           });
    return sequences;
  };
  const Values empty(spec.num_outputs, out.onnx("SequenceEmpty", {}));
  // It goes as far as the longest sequence, so one that is shorter fails and nothing is left out.
  Values counts{out.onnx("SequenceLength", {spec.inputs[0]})};
  for (const Value other : std::span(spec.inputs).subspan(1)) {
    counts.push_back(out.onnx("items_to_map", {other}));
  }
  return named(builder, spec, repeat(out, out.onnx("Max", counts), empty, {}, step));
}

Values add_optional(const NodeProto& /*node*/, Builder builder, sdk::NodeSpec spec,
                    const BodyImporter& /*import*/) {
  require(spec.num_outputs == 1, "Optional must have one output, but has ", spec.num_outputs);
  return {!spec.inputs.empty() && spec.inputs[0] ? spec.inputs[0] : builder.absent()};
}

const auto& readers() {
  static const std::map<Name, decltype(&add_loop)> table{{"If", add_branch},
                                                         {"Loop", add_loop},
                                                         {"Scan", add_scan},
                                                         {"SequenceMap", add_sequence_map},
                                                         {"Optional", add_optional}};
  return table;
}

}  // namespace

bool is_control_flow(const NodeProto& node) { return readers().contains(node.op_type); }

Values add_control_flow(const NodeProto& node, Builder builder, sdk::NodeSpec spec,
                        const BodyImporter& import) {
  return readers().at(node.op_type)(node, builder, std::move(spec), import);
}

}  // namespace hexrun::onnx
