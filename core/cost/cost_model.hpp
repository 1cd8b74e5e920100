// Predicts how long one run takes with its nodes on given devices. A partition lasts
//
//     latency + Σ its nodes' compute + per_byte × the bytes that cross its border
//
// The run is then found by list scheduling: a partition starts when its inputs are ready and its
// device is free. Each device that waits works by itself, and the others share the host's threads.
#pragma once

#include "cost/work_graph.hpp"

namespace hexrun::core {

/// Times are in seconds.
struct DeviceCost {
  std::string name;
  bool waits = false;
  double latency = 0;
  double per_byte = 0;

  // By vertex.
  std::vector<double> compute;
  std::vector<bool> accepts;
};

struct Prediction {
  double seconds;
  size_t partitions;
};

struct CostModel {
  Prediction predict(const Mapping& mapping) const;

  WorkGraph graph;
  std::vector<DeviceCost> devices;
};

}  // namespace hexrun::core
