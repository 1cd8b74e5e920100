#include "serve/queue.hpp"

namespace hexrun::serve {

Queue::Slot Queue::try_to_enter() {
  const std::lock_guard lock(mutex_);
  const bool has_room = entered_ < slots_;
  entered_ += has_room ? 1 : 0;
  return {has_room ? this : nullptr, [](Queue* queue) {
            const std::lock_guard leaving(queue->mutex_);
            --queue->entered_;
          }};
}

void Queue::push(Job& job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(&job);
  }
  has_changed_.notify_one();
}

bool Queue::withdraw(Job& job) {
  const std::lock_guard lock(mutex_);
  return std::erase(jobs_, &job) > 0;
}

Job* Queue::take() {
  std::unique_lock lock(mutex_);
  has_changed_.wait(lock, [&] { return is_closed_ || !jobs_.empty(); });
  if (jobs_.empty()) {
    return nullptr;
  }
  Job* oldest = jobs_.front();
  jobs_.pop_front();
  ++running_;
  return oldest;
}

void Queue::finish() {
  const std::lock_guard lock(mutex_);
  --running_;
}

void Queue::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  has_changed_.notify_all();
}

Queue::Load Queue::load() {
  const std::lock_guard lock(mutex_);
  return {running_, entered_ - running_};
}

}  // namespace hexrun::serve
