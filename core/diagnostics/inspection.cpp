#include "diagnostics/inspection.hpp"

#include "diagnostics/json.hpp"
#include "ir/graph_copier.hpp"
#include "ir/inference.hpp"
#include "passes/lowering.hpp"

namespace hexrun::core {
namespace {

struct Census {
  std::map<std::tuple<std::string, std::string, int32_t>, size_t> operators;
  uint64_t parameters = 0;
  uint64_t parameter_bytes = 0;

  void count(const Graph& graph) {
    for (const Value& value : graph.values()) {
      if (value.is_constant() && !value.known.is_absent()) {
        parameters += value.known.size();
        parameter_bytes += value.known.bytes();
      }
    }
    for (const Node& node : graph.nodes()) {
      const Operation& operation = node.operation();
      ++operators[{operation.domain, operation.op, operation.version}];
      for (const auto& attribute : operation.attributes) {
        if (attribute->body() != nullptr) {
          count(*attribute->body());
        }
      }
    }
  }
};

Json total_macs(const Graph& lowered) {
  Json macs = 0;
  for (const Node& node : lowered.nodes()) {
    if (node.role == Role::kDeferred) {
      return {};
    }
    add_macs(macs,
             cost_of(node, known_operands(node.inputs()), known_operands(node.outputs())).macs);
  }
  return macs;
}

/// Those that nodes make and something reads, in an order in which they can be made.
Json inner_tensors(const Graph& graph) {
  Json rows = Json::array();
  for (const Node& node : graph.nodes()) {
    for (const Value* output : node.outputs()) {
      if (output->is_used() && !output->name().empty()) {
        rows.push_back({{"name", output->name()},
                        {"node", node.operation().name},
                        {"op", node.operation().op}});
      }
    }
  }
  return rows;
}

}  // namespace

std::string inspect(const Model& model, const Tensors& types) {
  Json report{{"model", model.path}, {"format", model.format}, {"inputs", Json::array()}};
  Tensors assumed(model.graph->inputs().size());
  for (size_t port = 0; port < model.ports.size(); ++port) {
    const Value& input = model.input(port);
    const bool given = port < types.size() && types[port].dtype != HXR_NO_DTYPE;
    const Tensor& type = assumed[model.ports[port]] = given ? types[port] : input.known;
    require(fits(type, input.known), "input '", input.name(), "': the tensor is given as ", type,
            ", but the model needs ", input.known);
    report["inputs"].push_back(describe(input.name(), model.declared(port)));
    report["inputs"].back()["assumed_shape"] = describe("", type)["shape"];
  }

  report["optional_inputs"] = Json::array();
  for (const Value* constant : model.defaults) {
    report["optional_inputs"].push_back(describe(constant->name(), *constant->optional_input));
  }
  report["files"] = model.files;

  const std::unique_ptr<Graph> lowered = clone(*model.graph, assumed);
  Legalizer legalizer(*lowered, *model.registry);
  const UnsupportedNodes unsupported = lower(legalizer);
  for (size_t index = 0; const Graph::Output& output : lowered->outputs()) {
    if (!model.holds_offsets(index++)) {
      report["outputs"].push_back(describe(output.name, output.value->known));
    }
  }

  Census census;
  census.count(*model.graph);
  report["operators"] = Json::array();
  for (const auto& [key, count] : census.operators) {
    const auto& [domain, op, version] = key;
    report["operators"].push_back(
        {{"domain", domain}, {"op", op}, {"version", version}, {"nodes", count}});
  }
  report["tensors"] = inner_tensors(*model.graph);
  report["parameters"] = census.parameters;
  report["parameter_bytes"] = census.parameter_bytes;
  report["macs"] = total_macs(*lowered);
  report["unsupported"] = Json::array();
  for (const UnsupportedNodes::Group& group : unsupported.groups()) {
    report["unsupported"].push_back({{"op", group.op},
                                     {"reason", group.reason},
                                     {"nodes", group.nodes},
                                     {"first_node", group.first_node.name}});
  }
  return dump(report);
}

}  // namespace hexrun::core
