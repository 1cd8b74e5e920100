#include "runtime/flow_graph.hpp"

#include <tbb/flow_graph.h>

#include <deque>
#include <map>

#include "base/thread_context.hpp"
#include "base/threads.hpp"
#include "runtime/device_thread.hpp"

namespace hexrun::core {

namespace flow = tbb::flow;

class FlowGraph::Nodes {
 public:
  Nodes(const std::vector<FlowNode>& flow_nodes, std::function<void()> on_failure)
      : on_failure_(std::move(on_failure)) {
    std::vector<Sender*> senders;
    for (const FlowNode& flow_node : flow_nodes) {
      const auto [receiver, sender] =
          flow_node.waits_for != nullptr ? add_waiting(flow_node) : add(flow_node);
      for (const size_t earlier : flow_node.after) {
        flow::make_edge(*senders[earlier], receiver);
      }
      if (flow_node.after.empty()) {
        roots_.push_back(&receiver);
      }
      senders.push_back(&sender);
    }
  }

  void run() {
    for (Receiver* root : roots_) {
      drive([&] { root->try_put({}); });
    }
    drive([&] { graph_.wait_for_all(); });
    if (has_lost_messages_.exchange(false)) {
      graph_.reset();
    }
  }

 private:
  using Message = flow::continue_msg;
  using Task = flow::continue_node<Message>;
  using Gate = flow::continue_node<Message, flow::lightweight>;
  using AsyncTask = flow::async_node<Message, Message>;
  using Receiver = flow::receiver<Message>;
  using Sender = flow::sender<Message>;

  std::pair<Receiver&, Sender&> add(const FlowNode& flow_node) {
    Task& task = tasks_.emplace_back(graph_, [work = flow_node.work](Message) { work(); });
    return {task, task};
  }

  /// The work is handed over as soon as it is ready, with no task that could queue behind the CPU's
  /// own work.
  std::pair<Receiver&, Sender&> add_waiting(const FlowNode& flow_node) {
    DeviceThread* thread = &device_threads_[flow_node.waits_for];
    const auto job = thread->add();
    const auto hand_over = [thread, job](Message, AsyncTask::gateway_type& gateway) noexcept {
      gateway.reserve_wait();
      thread->submit(job);
    };
    AsyncTask& task = async_tasks_.emplace_back(graph_, flow::unlimited, hand_over);
    *job = [this, work = flow_node.work, &gateway = task.gateway(),
            budget = this_thread_context().budget] {
      this_thread_context().budget = budget;
      work();
      drive([&] { gateway.try_put({}); });
      gateway.release_wait();
    };
    Gate& gate = gates_.emplace_back(graph_, [](Message) {});
    flow::make_edge(gate, task);
    return {gate, flow::output_port<0>(task)};
  }

  /// The flow graph itself fails if it has no memory for a task, and its counts are then wrong.
  template <class Action>
  void drive(const Action& action) noexcept {
    try {
      action();
    } catch (...) {
      has_lost_messages_ = true;
      on_failure_();
    }
  }

  std::function<void()> on_failure_;
  std::atomic<bool> has_lost_messages_ = false;

  flow::graph graph_;
  std::deque<Task> tasks_;
  std::deque<Gate> gates_;
  std::deque<AsyncTask> async_tasks_;
  std::vector<Receiver*> roots_;
  std::map<const Device*, DeviceThread>
      device_threads_;  ///< Last, so that their threads end first.
};

FlowGraph::FlowGraph(const std::vector<FlowNode>& flow_nodes, std::function<void()> on_failure)
    : nodes_(std::make_unique<Nodes>(flow_nodes, std::move(on_failure))) {}

FlowGraph::~FlowGraph() {
  if (!has_thread_pool()) {
    std::ignore = nodes_.release();  // Its destructor would wait for the parent's threads.
  }
}

void FlowGraph::run() { nodes_->run(); }

}  // namespace hexrun::core
