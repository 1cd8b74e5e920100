// What a session has of the host: threads, scratch memory, and a limit on memory. Its runners share
// it, since one whose device has hung outlives the session.
#pragma once

#include "base/scratch_pool.hpp"
#include "base/thread_context.hpp"
#include "base/threads.hpp"

namespace hexrun::core {

class Host {
 public:
  /// A limit of 0 is none.
  Host(std::shared_ptr<ThreadArena> threads, size_t memory_limit) : threads_(std::move(threads)) {
    if (memory_limit > 0) {
      budget_ = std::make_shared<MemoryBudget>(memory_limit, [this] { scratch.release_idle(); });
    }
  }

  ~Host() {
    if (budget_) {
      budget_->close();
      release_spare_memory();
    }
  }

  /// Runs `work` where it may use the parallel loop, and charges what it allocates. A caller that
  /// waits here may be given another's work, so `work` must take no lock that a caller may hold.
  template <class Work>
  void execute(const Work& work) const {
    threads_->execute(std::cref(work), budget_);
  }

  /// oneTBB may give the work to another thread, so the token goes with it.
  template <class Work>
  void execute(const CancellationToken& cancellation, const Work& work) const {
    execute([&] { with_cancellation(cancellation, work); });
  }

  /// While the result lives, what this thread allocates is charged.
  ScopedContext charge() const { return {core::num_workers(), budget_}; }

  /// Where the partitions that compute on the threads take turns.
  RunQueue& queue() const { return threads_->queue(); }

  size_t num_threads() const { return threads_->count(); }
  bool has_memory_limit() const { return budget_ != nullptr; }

  ScratchPool scratch;

 private:
  std::shared_ptr<ThreadArena> threads_;
  std::shared_ptr<MemoryBudget> budget_;
};

}  // namespace hexrun::core
