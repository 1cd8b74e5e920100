// Runs a request's work on a oneTBB flow graph, each piece as soon as those before it have ended.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

namespace hexrun::core {

struct Device;

struct FlowNode {
  std::function<void()> work;  ///< It must not throw.
  std::set<size_t> after;      ///< The indices of the flow nodes that it waits for.

  /// Set if the work mostly waits for that device, and so is done by a `DeviceThread`.
  const Device* waits_for = nullptr;
};

class FlowGraph {
 public:
  /// Make it and run it within the session's threads. `on_failure` is called, in a `catch`, if the
  /// flow graph itself has no memory for a task. Some flow nodes are then left out of that run.
  FlowGraph(const std::vector<FlowNode>& flow_nodes, std::function<void()> on_failure);
  ~FlowGraph();

  void run();

 private:
  class Nodes;

  std::unique_ptr<Nodes> nodes_;
};

}  // namespace hexrun::core
