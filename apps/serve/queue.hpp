// Bounds how many requests run and how many wait, and lets them run in the order of their arrival.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

namespace hexrun::serve {

class Queue {
 public:
  /// Gives back what it stands for when it is destroyed.
  using Claim = std::unique_ptr<Queue, void (*)(Queue*)>;

  struct Load {
    size_t running;
    size_t waiting;  ///< With those that are still being received, or sent.
  };

  Queue(size_t running, size_t waiting) : most_running_(running), places_(running + waiting) {}

  /// Null if the queue is full. Take it before the body arrives, and memory is bounded too.
  Claim try_to_enter() {
    const std::lock_guard lock(mutex_);
    const bool has_room = entered_ < places_;
    entered_ += has_room ? 1 : 0;
    return {has_room ? this : nullptr, [](Queue* queue) {
              const std::lock_guard leaving(queue->mutex_);
              --queue->entered_;
            }};
  }

  Claim wait_for_turn() {
    std::unique_lock lock(mutex_);
    const size_t ticket = tickets_++;
    has_finished_.wait(lock, [&] { return ticket < finished_ + most_running_; });
    return {this, [](Queue* queue) {
              const std::lock_guard finishing(queue->mutex_);
              ++queue->finished_;
              queue->has_finished_.notify_all();
            }};
  }

  Load load() {
    const std::lock_guard lock(mutex_);
    const size_t running = std::min(tickets_ - finished_, most_running_);
    return {running, entered_ - running};
  }

 private:
  const size_t most_running_;
  const size_t places_;
  std::mutex mutex_;
  std::condition_variable has_finished_;
  size_t entered_ = 0;
  size_t tickets_ = 0;
  size_t finished_ = 0;
};

}  // namespace hexrun::serve
