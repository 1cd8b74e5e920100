// A share of the process's one thread pool, for one session or several, and the parallel loop that
// runs in it.
#pragma once

#include <functional>
#include <memory>

#include "base/memory_budget.hpp"
#include "base/run_queue.hpp"
#include "hexrun/abi/host.h"

namespace hexrun::core {

class ThreadArena {
 public:
  /// A count of 0 takes the CPUs that the process may use.
  explicit ThreadArena(size_t count);
  ~ThreadArena();

  size_t count() const { return count_; }

  /// Runs `work` with at most `count()` threads in it at once, callers included. What they
  /// allocate is charged to the budget, if there is one.
  void execute(const std::function<void()>& work,
               const std::shared_ptr<MemoryBudget>& budget = nullptr) const;

  /// Its depth is `count()`. oneTBB itself lets callers in by chance, and in a small arena one too
  /// many, so runs take their turns here first.
  RunQueue& queue() { return queue_; }

 private:
  struct Arena;

  size_t count_;
  RunQueue queue_;
  std::unique_ptr<Arena> arena_;  ///< Null if there is no pool.
};

/// False in a process that was forked after the pool had started. oneTBB's threads are then gone,
/// and may have left its locks held, so nothing of it may be used: each caller does its own work.
bool has_thread_pool();

/// `hxr_host` describes these two.
size_t num_workers();
void parallel_for(size_t count, hxr_task task, void* context);

}  // namespace hexrun::core
