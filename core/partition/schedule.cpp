#include "partition/schedule.hpp"

#include "base/boundary.hpp"
#include "ir/graph_copier.hpp"
#include "partition/lengths.hpp"

namespace hexrun::core {
namespace {

void compile_partition(Partition& partition) {
  GraphCopier copier;
  for (const Node* node : partition.nodes) {
    copier.copy(*node);
  }
  for (const Value* output : partition.outputs) {
    copier.graph->add_output(output->name(), copier.copy(*output));
  }
  partition.inputs = copier.original_inputs();
  partition.graph = std::move(copier.graph);
  partition.originals = std::move(copier.originals);

  const Device& device = *partition.device;
  hxr_program* program = nullptr;
  check(device.backend->compile(device.handle.get(), partition.graph->seal(), &program));
  partition.program.reset(program, device.backend->release_program);
  partition.graph->release_constants();
}

/// Returns false if a partition has had to be placed again.
bool compile_partitions(Graph& graph, const PlacementRules& rules, Placement& placement,
                        std::vector<Partition>& partitions) {
  for (Partition& partition : partitions) {
    try {
      compile_partition(partition);
    } catch (const Error& error) {
      const bool has_declined = error.status() == HXR_ERROR_UNSUPPORTED;
      const char* lapse = has_declined ? "the backend cannot compile nodes that it accepted: " : "";
      const Error failure =
          partition.device->annotate(error.with_message(text(lapse, error.what())));
      if (!has_declined && error.status() != HXR_ERROR_INTERNAL) {
        throw Error(failure);
      }
      place_again(graph, rules, partition.nodes, failure, placement);
      return false;
    }
  }
  return true;
}

}  // namespace

Schedule make_schedule(std::unique_ptr<Graph> graph, const PlacementRules& rules) {
  mark_length_arithmetic(*graph);
  Placement placement = place(*graph, rules);
  Partitioning parts;
  do {
    parts = cut_into_partitions(*graph, placement);
  } while (!compile_partitions(*graph, rules, placement, parts.partitions));
  for (const Graph::Output& output : graph->outputs()) {
    output.value->materialize();
  }
  graph->release_constants();
  return {std::move(graph), std::move(placement), std::move(parts.stages),
          std::move(parts.partitions)};
}

}  // namespace hexrun::core
