// Where runs take turns at a device. As many as its depth are inside at once. The others wait, by
// priority and then by age, and no thread need wait with them.
#pragma once

#include <boost/intrusive/list.hpp>

#include "base/clock.hpp"
#include "base/helper_threads.hpp"
#include "base/task.hpp"

namespace hexrun::core {

/// A run's place in every queue that it meets.
struct Ticket {
  static Ticket issue(int64_t priority = 0);

  bool goes_before(const Ticket& other) const {
    return priority != other.priority ? priority > other.priority : number < other.number;
  }

  int64_t priority = 0;
  uint64_t number = 0;
  bool blocks = true;  ///< Its caller waits for the run in any case, so that thread may block.
};

/// In a process that has lost its thread pool to a fork, nothing waits.
class RunQueue {
 public:
  struct Sleeper {
    std::condition_variable may_go;
    TimePoint since = Clock::now();
  };

  struct Entry : Job {
    Ticket ticket;
    Sleeper* sleeper = nullptr;  ///< Set while a thread waits for it.
  };

  explicit RunQueue(size_t depth) : free_(depth) {}

  /// Returns whether the entry is inside at once. If not, a helper runs it when it is.
  bool enter(Entry& entry) noexcept;

  /// Returns when it is inside.
  void wait(Entry& entry) noexcept;

  /// Each entry that has been inside calls this.
  void leave() noexcept;

 private:
  bool take_place(const Ticket& ticket);
  void insert(Entry& entry);
  void call_next(std::unique_lock<std::mutex> lock);

  std::mutex mutex_;
  size_t free_;
  boost::intrusive::list<Entry> waiting_;
};

/// Await one to enter the queue. It leaves when it is destroyed.
class Turn : private RunQueue::Entry {
 public:
  /// With `changes_thread`, a run that does not block goes on in a helper even if it need not wait.
  Turn(RunQueue& queue, const Ticket& own, bool changes_thread = false)
      : queue_(queue), changes_thread_(changes_thread && !own.blocks) {
    ticket = own;
  }

  ~Turn() override { queue_.leave(); }

  bool await_ready() const noexcept { return false; }
  bool await_suspend(std::coroutine_handle<> awaiting) noexcept;
  void await_resume() const noexcept {}

 private:
  void run() noexcept override { awaiting_.resume(); }

  RunQueue& queue_;
  bool changes_thread_;
  std::coroutine_handle<> awaiting_;
};

}  // namespace hexrun::core
