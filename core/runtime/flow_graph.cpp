#include "runtime/flow_graph.hpp"

#include <tbb/flow_graph.h>

#include <deque>

#include "base/threads.hpp"

namespace hexrun::core {

namespace flow = tbb::flow;

class FlowGraph::Nodes {
 public:
  explicit Nodes(const std::vector<FlowNode>& flow_nodes) {
    for (const FlowNode& flow_node : flow_nodes) {
      Piece& piece = pieces_.emplace_back(*this, flow_node);
      for (const size_t earlier : flow_node.after) {
        flow::make_edge(pieces_[earlier].task, piece.gate);
      }
    }
  }

  /// Returns whether the run has ended on this thread. If not, another will resume `awaiting`.
  bool start(const Ticket& ticket, std::coroutine_handle<> awaiting) noexcept {
    ticket_ = ticket;
    awaiting_ = awaiting;
    open_ = 1;
    for (Piece& piece : pieces_) {
      if (piece.node.after.empty()) {
        piece.gate.try_put({});
      }
    }
    return go_on();
  }

 private:
  using Message = flow::continue_msg;
  using AsyncTask = flow::async_node<Message, Message, flow::queueing_lightweight>;

  struct Piece : RunQueue::Entry {
    Piece(Nodes& graph, const FlowNode& flow_node)
        : owner(graph),
          node(flow_node),
          gate(graph.graph_, [](Message) noexcept {}),
          task(graph.graph_, flow::unlimited,
               [this](Message, AsyncTask::gateway_type&) noexcept { owner.add_ready(*this); }) {
      flow::make_edge(gate, task);
    }

    void run() noexcept override {
      Nodes& graph = owner;
      if (work() && graph.go_on()) {
        graph.awaiting_.resume();
      }
    }

    /// Returns false if a device has the work, and will have this piece run again.
    bool work() noexcept {
      if (!std::exchange(has_begun, true) && !node.begin(ticket.blocks ? nullptr : this)) {
        return false;
      }
      has_begun = false;
      node.end();
      if (node.queue != nullptr) {
        node.queue->leave();
      }
      task.gateway().try_put({});
      return true;
    }

    Nodes& owner;
    const FlowNode& node;
    flow::continue_node<Message, flow::lightweight> gate;
    AsyncTask task;
    bool has_begun = false;
  };

  void add_ready(Piece& piece) noexcept {
    ++open_;
    const std::lock_guard lock(mutex_);
    ready_.push_back(piece);
  }

  Piece* take_ready() noexcept {
    const std::lock_guard lock(mutex_);
    Piece* first = ready_.empty() ? nullptr : &ready_.front();
    if (first != nullptr) {
      ready_.pop_front();
    }
    return first;
  }

  /// Puts the ready pieces in their queues, and returns the first that is admitted at once.
  Piece* dispatch() noexcept {
    Piece* kept = nullptr;
    while (Piece* piece = take_ready()) {
      piece->ticket = ticket_;
      if (piece->node.queue != nullptr && !piece->node.queue->enter(*piece)) {
        continue;
      }
      if (kept == nullptr) {
        kept = piece;
      } else {
        run_on_helper(*piece);
      }
    }
    return kept;
  }

  /// Follows the end of a piece. Returns whether this thread has ended the whole run. If it has
  /// not, the graph may be gone already.
  bool go_on() noexcept {
    while (true) {
      Piece* next = dispatch();
      if (--open_ == 0) {
        return true;
      }
      if (next == nullptr || !next->work()) {
        return false;
      }
    }
  }

  flow::graph graph_;
  std::deque<Piece> pieces_;

  Ticket ticket_;
  std::coroutine_handle<> awaiting_;
  std::atomic<size_t> open_ = 0;  ///< The pieces that are ready or at work.
  std::mutex mutex_;
  boost::intrusive::list<Piece> ready_;
};

FlowGraph::FlowGraph(const std::vector<FlowNode>& flow_nodes)
    : nodes_(std::make_unique<Nodes>(flow_nodes)) {}

FlowGraph::~FlowGraph() {
  if (!has_thread_pool()) {
    std::ignore = nodes_.release();  // Its destructor would wait for the parent's threads.
  }
}

bool FlowGraph::Run::await_suspend(std::coroutine_handle<> awaiting) const noexcept {
  return !nodes.start(ticket, awaiting);
}

}  // namespace hexrun::core
