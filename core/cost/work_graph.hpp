// A graph as the cost model sees it: for one set of shapes, how much each node computes and how
// large the tensors between the nodes are.
#pragma once

#include "partition/grouping.hpp"
#include "partition/schedule.hpp"

namespace hexrun::core {

struct WorkGraph {
  static constexpr uint32_t kNoVertex = UINT32_MAX;

  struct Work {
    size_t origin = 0;  ///< As in `Assignment`.
    std::string op;     ///< By the model's name for it.
    double macs = 0;
    double bytes = 0;             ///< Of all that it reads and writes, weights too.
    std::vector<uint32_t> reads;  ///< Among `edges`.
  };

  /// A tensor that is no constant.
  struct Edge {
    double bytes = 0;
    uint32_t producer = kNoVertex;
    bool is_output = false;
  };

  /// `kNoVertex` if that node does not compute.
  uint32_t vertex_of(size_t origin) const;

  std::vector<Vertex> vertices;
  std::vector<Work> works;  ///< One for each vertex.
  std::vector<Edge> edges;
};

/// The parts of a composite are one vertex, so the result is alike for any devices. `types` has one
/// for each value's id. A size that it leaves open counts as 0.
WorkGraph work_graph_of(const Schedule& schedule, const Tensors& types);

double bytes_of(const Values& values, const Tensors& types);

}  // namespace hexrun::core
