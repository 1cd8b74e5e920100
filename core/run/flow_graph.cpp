#include "run/flow_graph.hpp"

#include <tbb/flow_graph.h>

#include <deque>
#include <map>

#include "host/threads.hpp"
#include "run/waiter.hpp"

namespace hexrun::core {

namespace flow = tbb::flow;

class FlowGraph::Nodes {
 public:
  Nodes(const std::vector<Step>& steps, std::function<void()> on_failure)
      : on_failure_(std::move(on_failure)) {
    std::vector<Ending*> endings;
    for (const Step& step : steps) {
      const auto [beginning, ending] = step.waits_for != nullptr ? add_waiting(step) : add(step);
      for (const size_t earlier : step.after) {
        flow::make_edge(*endings[earlier], beginning);
      }
      if (step.after.empty()) {
        roots_.push_back(&beginning);
      }
      endings.push_back(&ending);
    }
  }

  void run() {
    for (Beginning* root : roots_) {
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
  using Beginning = flow::receiver<Message>;
  using Ending = flow::sender<Message>;

  std::pair<Beginning&, Ending&> add(const Step& step) {
    Task& task = tasks_.emplace_back(graph_, [work = step.work](Message) { work(); });
    return {task, task};
  }

  /// The work is handed over as soon as it is ready, with no task that could queue behind the CPU's
  /// own work.
  std::pair<Beginning&, Ending&> add_waiting(const Step& step) {
    Waiter* waiter = &waiters_[step.waits_for];
    const auto job = waiter->add();
    const auto hand_over = [waiter, job](Message, AsyncTask::gateway_type& gateway) noexcept {
      gateway.reserve_wait();
      waiter->submit(job);
    };
    AsyncTask& task = async_tasks_.emplace_back(graph_, flow::unlimited, hand_over);
    *job = [this, work = step.work, &gateway = task.gateway(), budget = Budget::current()] {
      Budget::current() = budget;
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
  std::vector<Beginning*> roots_;
  std::map<const Device*, Waiter> waiters_;  ///< Last, so that their threads end first.
};

FlowGraph::FlowGraph(const std::vector<Step>& steps, std::function<void()> on_failure)
    : nodes_(std::make_unique<Nodes>(steps, std::move(on_failure))) {}

FlowGraph::~FlowGraph() {
  if (!has_thread_pool()) {
    std::ignore = nodes_.release();  // Its destructor would wait for the parent's threads.
  }
}

void FlowGraph::run() { nodes_->run(); }

}  // namespace hexrun::core
