#include "cost/work_graph.hpp"

#include "ir/inference.hpp"

namespace hexrun::core {

uint32_t WorkGraph::vertex_of(size_t origin) const {
  const auto found = std::ranges::lower_bound(works, origin, {}, &Work::origin);
  return found != works.end() && found->origin == origin ? found - works.begin() : kNoVertex;
}

double bytes_of(const Values& values, const Tensors& types) {
  size_t bytes = 0;
  for (const Value* value : values) {
    bytes += value != nullptr && types[value->id()].has_shape() ? types[value->id()].bytes() : 0;
  }
  return static_cast<double>(bytes);
}

WorkGraph work_graph_of(const Schedule& schedule, const Tensors& types) {
  std::unordered_map<const Node*, size_t> stages;
  for (const Partition& partition : schedule.partitions) {
    for (const Node* node : partition.nodes) {
      stages[node] = partition.stage;
    }
  }
  WorkGraph graph{.edges = std::vector<WorkGraph::Edge>(types.size())};
  for (const Node& node : schedule.graph->nodes()) {
    if (!stages.contains(&node)) {
      continue;
    }
    const size_t origin = schedule.placement.at(&node).origin;
    if (graph.works.empty() || graph.works.back().origin != origin) {
      graph.works.push_back({origin, node.operation().source_op});
      graph.vertices.emplace_back();
    }
    const auto index = static_cast<uint32_t>(graph.works.size() - 1);
    WorkGraph::Work& work = graph.works.back();
    Vertex& vertex = graph.vertices.back();
    vertex.stage = std::max(vertex.stage, stages.at(&node));
    if (node.has_flag(HXR_OP_HAS_MACS)) {
      const Cost cost =
          cost_of(node, operands_in(types, node.inputs()), operands_in(types, node.outputs()));
      work.macs += static_cast<double>(cost.macs.value_or(0));
      vertex.has_macs = true;
    }
    if (!node.has_flag(HXR_OP_ALIASES_INPUT)) {
      work.bytes += bytes_of(node.inputs(), types) + bytes_of(node.outputs(), types);
    }
    for (Value* input : node.inputs()) {
      if (input == nullptr || input->is_constant() || graph.edges[input->id()].producer == index) {
        continue;
      }
      WorkGraph::Edge& edge = graph.edges[input->id()];
      edge.bytes = bytes_of({input}, types);
      work.reads.push_back(input->id());
      if (edge.producer != WorkGraph::kNoVertex) {
        vertex.producers.push_back(edge.producer);
      }
    }
    for (Value* output : node.outputs()) {
      graph.edges[output->id()] = {bytes_of({output}, types), index, output->is_output()};
    }
  }
  return graph;
}

}  // namespace hexrun::core
