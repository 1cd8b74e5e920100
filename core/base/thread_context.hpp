// What a thread knows of the session and the run that it is working for.
//
// A plugin calls `hxr_host.allocate`, `num_workers` and `cancelled` with no argument that names a
// session, so these three facts cannot be passed as arguments. The core keeps no other input in a
// thread-local variable.
#pragma once

#include <memory>
#include <utility>

#include "base/cancellation.hpp"
#include "base/memory_budget.hpp"

namespace hexrun::core {

struct ThreadContext {
  /// The session's count of threads. oneTBB's own count will not do: for an arena of one thread, it
  /// says 2 while work is queued.
  size_t num_workers = 1;

  std::shared_ptr<MemoryBudget> budget;  ///< Allocations are charged to it. Null for no limit.
  CancellationToken cancellation;
};

inline ThreadContext& this_thread_context() {
  thread_local ThreadContext context;
  return context;
}

/// Sets this thread's count of workers and its budget, for as long as it lives.
class ScopedContext {
 public:
  ScopedContext(size_t num_workers, const std::shared_ptr<MemoryBudget>& budget)
      : context_(this_thread_context()),
        outer_workers_(std::exchange(context_.num_workers, num_workers)),
        outer_budget_(std::exchange(context_.budget, budget)) {}

  ~ScopedContext() {
    context_.num_workers = outer_workers_;
    context_.budget = std::move(outer_budget_);
  }

  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;

 private:
  ThreadContext& context_;
  size_t outer_workers_;
  std::shared_ptr<MemoryBudget> outer_budget_;
};

/// Calls `work` with `token` as this thread's, so that the passes and the plugins within it see it.
template <class Work>
auto with_cancellation(const CancellationToken& token, const Work& work) {
  struct Restore {
    ~Restore() { this_thread_context().cancellation = outer; }
    CancellationToken outer;
  } const restore{std::exchange(this_thread_context().cancellation, token)};
  return work();
}

}  // namespace hexrun::core
