#include "base/run_queue.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace hexrun::core {

Ticket Ticket::issue(int64_t priority) {
  static std::atomic<uint64_t> issued = 0;
  return {priority, issued.fetch_add(1, std::memory_order_relaxed)};
}

bool RunQueue::enter(Entry& entry) noexcept {
  if (!has_thread_pool()) {
    return true;
  }
  const std::lock_guard lock(mutex_);
  if (free_ > 0) {
    --free_;
    return true;
  }
  const auto stays_ahead = [&](const Entry& other) {
    return !entry.ticket.goes_before(other.ticket);
  };
  waiting_.insert(std::find_if(waiting_.rbegin(), waiting_.rend(), stays_ahead).base(), entry);
  return false;
}

void RunQueue::leave() noexcept {
  if (!has_thread_pool()) {
    return;
  }
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) {
    ++free_;
    return;
  }
  Entry& next = waiting_.front();
  waiting_.pop_front();
  lock.unlock();
  next.admit();
}

// Once it is in the queue of a run that does not block, another thread may resume and destroy it.
bool Turn::await_suspend(std::coroutine_handle<> awaiting) noexcept {
  awaiting_ = awaiting;
  if (ticket.blocks) {
    if (!queue_.enter(*this)) {
      admitted_.wait();
    }
    return false;
  }
  if (!queue_.enter(*this)) {
    return true;
  }
  if (!changes_thread_) {
    return false;
  }
  run_on_helper(*this);
  return true;
}

void Turn::admit() noexcept { ticket.blocks ? admitted_.raise() : run_on_helper(*this); }

}  // namespace hexrun::core
