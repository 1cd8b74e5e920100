#include "partition/schedule.hpp"

#include "base/boundary.hpp"
#include "base/deferred_exception.hpp"
#include "base/thread_context.hpp"
#include "base/threads.hpp"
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

/// Compiles them in parallel, and returns their failures. After one, no later partition begins.
std::vector<DeferredException> compile_each(std::vector<Partition>& partitions) {
  std::vector<DeferredException> failures(partitions.size());
  std::atomic<size_t> next = 0;
  const CancellationToken cancellation = this_thread_context().cancellation;
  auto compile = [&] {
    for (size_t index = next++; index < partitions.size(); index = next++) {
      failures[index].attempt(
          [&] { with_cancellation(cancellation, [&] { compile_partition(partitions[index]); }); });
      if (failures[index].has_failed()) {
        next = partitions.size();
      }
    }
  };
  const hxr_task task = [](void* context, size_t /*index*/, size_t /*worker*/) {
    (*static_cast<decltype(compile)*>(context))();
  };
  parallel_for(std::min(partitions.size(), num_workers()), task, &compile);
  return failures;
}

/// Returns false if a partition has had to be placed again.
bool compile_partitions(Graph& graph, const PlacementRules& rules, Placement& placement,
                        std::vector<Partition>& partitions) {
  const std::vector<DeferredException> failures = compile_each(partitions);
  for (size_t index = 0; index < partitions.size(); ++index) {
    const Partition& partition = partitions[index];
    try {
      failures[index].rethrow();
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

Schedule make_schedule(std::unique_ptr<Graph> graph, const PlacementRules& rules,
                       const DeviceChoices& choices) {
  mark_length_arithmetic(*graph);
  Placement placement = place(*graph, rules, choices);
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
