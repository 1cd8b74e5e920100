#include "partition/schedule.hpp"

#include "base/boundary.hpp"
#include "base/deferred_exception.hpp"
#include "base/log.hpp"
#include "base/thread_context.hpp"
#include "base/threads.hpp"
#include "partition/lengths.hpp"
#include "partition/programs.hpp"

namespace hexrun::core {
namespace {

/// Compiles them in parallel, and returns their failures. After one, no later partition begins.
std::vector<DeferredException> compile_each(std::vector<Partition>& partitions,
                                            const std::shared_ptr<const Prebuilt>& prebuilt) {
  std::vector<std::string> misses(partitions.size());
  std::vector<DeferredException> failures(partitions.size());
  std::atomic<size_t> next = 0;
  const CancellationToken cancellation = this_thread_context().cancellation;
  auto compile = [&] {
    for (size_t index = next++; index < partitions.size(); index = next++) {
      failures[index].attempt([&] {
        with_cancellation(cancellation,
                          [&] { misses[index] = make_program(partitions[index], prebuilt); });
      });
      if (failures[index].has_failed()) {
        next = partitions.size();
      }
    }
  };
  const hxr_task task = [](void* context, size_t /*index*/, size_t /*worker*/) {
    (*static_cast<decltype(compile)*>(context))();
  };
  parallel_for(std::min(partitions.size(), num_workers()), task, &compile);
  for (const std::string& miss : std::set(misses.begin(), misses.end())) {
    if (!miss.empty()) {
      notice(miss, "; so it is compiled again");
    }
  }
  return failures;
}

/// Returns false if a partition has had to be placed again.
bool compile_partitions(Graph& graph, const PlacementRules& rules, Placement& placement,
                        std::vector<Partition>& partitions) {
  const std::vector<DeferredException> failures = compile_each(partitions, graph.prebuilt);
  for (size_t index = 0; index < partitions.size(); ++index) {
    const Partition& partition = partitions[index];
    try {
      failures[index].rethrow();
    } catch (const Error& error) {
      const bool has_declined = error.status() == HXR_ERROR_UNSUPPORTED;
      const char* lapse = has_declined && partition.device->backend->compile != nullptr
                              ? "the backend cannot compile nodes that it accepted: "
                              : "";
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
                       DeviceChoices choices, const std::function<void(const Partition&)>& visit) {
  if (graph->prebuilt && choices.devices.empty()) {
    follow_package(*graph->prebuilt, rules.devices, choices);
  }
  mark_length_arithmetic(*graph);
  Placement placement = place(*graph, rules, choices);
  Partitioning parts;
  do {
    parts = cut_into_partitions(*graph, placement);
  } while (!compile_partitions(*graph, rules, placement, parts.partitions));
  for (const Partition& partition : parts.partitions) {
    if (visit) {
      visit(partition);
    }
    partition.graph->release_constants();
  }
  for (const Graph::Output& output : graph->outputs()) {
    output.value->materialize();
  }
  graph->release_constants();
  graph->prebuilt.reset();
  return {std::move(graph), std::move(placement), std::move(parts.stages),
          std::move(parts.partitions)};
}

}  // namespace hexrun::core
