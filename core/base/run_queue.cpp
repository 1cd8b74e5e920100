#include "base/run_queue.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace hexrun::core {

Ticket Ticket::issue(int64_t priority) {
  static std::atomic<uint64_t> issued = 0;
  return {priority, issued.fetch_add(1, std::memory_order_relaxed)};
}

// Waking a thread takes longer than a brief run. If each had to wait for that, callers would form a
// convoy, so a newcomer may pass a sleeper until that one has waited for a millisecond.
bool RunQueue::take_place(const Ticket& ticket) {
  constexpr std::chrono::milliseconds kPatience(1);
  const auto may_pass = [&](const Entry& first) {
    return first.sleeper != nullptr && first.ticket.priority <= ticket.priority &&
           Clock::now() - first.sleeper->since < kPatience;
  };
  const bool takes = free_ > 0 && (waiting_.empty() || may_pass(waiting_.front()));
  free_ -= takes ? 1 : 0;
  return takes;
}

void RunQueue::insert(Entry& entry) {
  const auto stays_ahead = [&](const Entry& other) {
    return !entry.ticket.goes_before(other.ticket);
  };
  waiting_.insert(std::find_if(waiting_.rbegin(), waiting_.rend(), stays_ahead).base(), entry);
}

void RunQueue::call_next(std::unique_lock<std::mutex> lock) {
  boost::intrusive::list<Entry> admitted;
  for (; free_ > 0 && !waiting_.empty() && waiting_.front().sleeper == nullptr; --free_) {
    admitted.splice(admitted.end(), waiting_, waiting_.begin());
  }
  if (free_ > 0 && !waiting_.empty()) {
    waiting_.front().sleeper->may_go.notify_one();
  }
  lock.unlock();
  admitted.clear_and_dispose([](Entry* entry) { run_on_helper(*entry); });
}

bool RunQueue::enter(Entry& entry) noexcept {
  if (!has_thread_pool()) {
    return true;
  }
  std::unique_lock lock(mutex_);
  if (take_place(entry.ticket)) {
    return true;
  }
  insert(entry);
  call_next(std::move(lock));
  return false;
}

void RunQueue::wait(Entry& entry) noexcept {
  if (!has_thread_pool()) {
    return;
  }
  std::unique_lock lock(mutex_);
  if (take_place(entry.ticket)) {
    return;
  }
  Sleeper sleeper;
  entry.sleeper = &sleeper;
  insert(entry);
  sleeper.may_go.wait(lock, [&] { return free_ > 0 && &waiting_.front() == &entry; });
  waiting_.pop_front();
  entry.sleeper = nullptr;
  --free_;
  call_next(std::move(lock));
}

void RunQueue::leave() noexcept {
  if (!has_thread_pool()) {
    return;
  }
  std::unique_lock lock(mutex_);
  ++free_;
  if (!waiting_.empty()) {
    call_next(std::move(lock));
  }
}

// Once it is in the queue of a run that does not block, another thread may resume and destroy it.
bool Turn::await_suspend(std::coroutine_handle<> awaiting) noexcept {
  awaiting_ = awaiting;
  if (ticket.blocks) {
    queue_.wait(*this);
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

}  // namespace hexrun::core
