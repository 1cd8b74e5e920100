// What one compiled form of a model shows of its devices: which nodes they take and, if it has been
// run, how long its partitions and kernels last.
#pragma once

#include "cost/work_graph.hpp"

namespace hexrun::core {

/// Times are in seconds, and are 0 unless it has been run. Nodes are given by their origins.
struct Observation {
  /// Some nodes on one device: a partition or a kernel.
  struct Piece {
    std::string device;
    std::vector<size_t> origins;
    double seconds = 0;
    double border_bytes = 0;  ///< Of a partition's inputs and outputs.
  };

  struct DeviceFacts {
    DeviceInfo info;
    bool is_fallback = false;
    std::set<size_t> accepted;  ///< It may take more than it has been given.
    std::set<size_t> declined;

    /// A backend's own word, if it has given it for every node. Its kernels are then estimates too.
    std::optional<hxr_estimate> estimate;
  };

  /// `types` has one for each value's id.
  Observation(const Schedule& schedule, const Tensors& types);

  /// Whether a device with memory of its own and a fallback both have work.
  bool is_split() const;
  bool is_emulated() const;

  WorkGraph graph;
  std::map<std::string, DeviceFacts> devices;
  std::vector<Piece> partitions;  ///< As the schedule's.
  std::vector<Piece> kernels;
  double seconds = 0;  ///< Of the whole run.
};

}  // namespace hexrun::core
