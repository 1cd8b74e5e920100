#include "cost/cost_model.hpp"

#include <numeric>

namespace hexrun::core {

Prediction CostModel::predict(const Mapping& mapping) const {
  std::vector<bool> waits;
  std::ranges::transform(devices, std::back_inserter(waits), &DeviceCost::waits);
  const auto [partition_of, count] = group_into_partitions(graph.vertices, mapping, waits);

  std::vector<uint32_t> order(mapping.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&ids = partition_of](uint32_t v) { return ids[v]; });

  std::vector<double> lengths(count);
  std::vector<uint32_t> last_reader(graph.edges.size(), UINT32_MAX);
  const auto send = [&, &ids = partition_of](const WorkGraph::Edge& edge) {
    lengths[ids[edge.producer]] += devices[mapping[edge.producer]].per_byte * edge.bytes;
  };
  for (const uint32_t v : order) {
    const uint32_t partition = partition_of[v];
    const DeviceCost& device = devices[mapping[v]];
    lengths[partition] += device.compute[v];
    for (const uint32_t read : graph.works[v].reads) {
      const WorkGraph::Edge& edge = graph.edges[read];
      const bool is_made = edge.producer != WorkGraph::kNoVertex;
      if ((!is_made || partition_of[edge.producer] != partition) &&
          last_reader[read] != partition) {
        lengths[partition] += device.per_byte * edge.bytes;
        if (is_made && !edge.is_output && last_reader[read] == UINT32_MAX) {
          send(edge);
        }
        last_reader[read] = partition;
      }
    }
  }
  for (const WorkGraph::Edge& edge : graph.edges) {
    if (edge.is_output) {
      send(edge);
    }
  }

  std::vector<double> ends(count);
  std::vector<double> free_at(devices.size() + 1);  // The last is for the host's threads.
  for (size_t next = 0; next < order.size();) {
    const uint32_t partition = partition_of[order[next]];
    const uint32_t device = mapping[order[next]];
    double& time = free_at[waits[device] ? device : devices.size()];
    for (; next < order.size() && partition_of[order[next]] == partition; ++next) {
      for (const uint32_t producer : graph.vertices[order[next]].producers) {
        time = std::max(time, ends[partition_of[producer]]);
      }
    }
    time = ends[partition] = time + devices[device].latency + lengths[partition];
  }
  return {std::ranges::max(free_at), count};
}

}  // namespace hexrun::core
