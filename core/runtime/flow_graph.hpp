// Runs a request's work on a oneTBB flow graph, each piece as soon as those before it have ended
// and its device's queue admits it.
//
// The graph's nodes are lightweight: they run in the thread that sends them a message. So no piece
// waits for a worker in order to reach a device. A thread that ends one piece goes on with the
// next, and only pieces that overlap go to helper threads.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "base/run_queue.hpp"

namespace hexrun::core {

/// Neither function may throw.
struct FlowNode {
  /// Returns whether the work is done. If not, a device has it, and will pass `then` to a helper.
  /// With a null `then`, it must do all the work.
  std::function<bool(Job* then)> begin;
  std::function<void()> end;

  std::set<size_t> after;     ///< The indices of the flow nodes that it waits for.
  RunQueue* queue = nullptr;  ///< Null for work that is too brief to take a turn.
};

class FlowGraph {
  class Nodes;

 public:
  /// Await one to run the graph.
  struct Run : std::suspend_always {
    bool await_suspend(std::coroutine_handle<> awaiting) const noexcept;

    Nodes& nodes;
    Ticket ticket;
  };

  /// Make it within the session's threads. The flow nodes must outlive it.
  explicit FlowGraph(const std::vector<FlowNode>& flow_nodes);
  ~FlowGraph();

  Run run(const Ticket& ticket) { return {{}, *nodes_, ticket}; }

 private:
  std::unique_ptr<Nodes> nodes_;
};

}  // namespace hexrun::core
