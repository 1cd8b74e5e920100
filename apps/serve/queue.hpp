// Bounds how many requests are in flight, and hands them to workers in the order of their arrival.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "serve/message.hpp"

namespace hexrun::serve {

/// A whole request that waits for its response.
class Job {
 public:
  virtual ~Job() = default;

  virtual Request& request() = 0;

  /// The worker calls this, and must not touch the job again once this has returned.
  virtual void deliver(Response response) = 0;
};

class Queue {
 public:
  /// A slot is given back when it is destroyed.
  using Slot = std::unique_ptr<Queue, void (*)(Queue*)>;

  struct Load {
    size_t running;
    size_t waiting;  ///< This includes those that are still being received, or sent.
  };

  explicit Queue(size_t slots) : slots_(slots) {}

  /// Returns null if the queue is full. A request holds a slot from its headers to its response's
  /// end.
  Slot try_to_enter();

  /// The job must last until it is delivered or withdrawn.
  void push(Job& job);

  /// Returns false if a worker has taken the job.
  bool withdraw(Job& job);

  /// Waits for the oldest job, which is running until `finish`. Returns null once the queue is
  /// closed.
  Job* take();
  void finish();

  void close();
  Load load();

 private:
  const size_t slots_;
  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::deque<Job*> jobs_;
  size_t entered_ = 0;
  size_t running_ = 0;
  bool is_closed_ = false;
};

}  // namespace hexrun::serve
