// A session's share of the process's one thread pool, and the parallel loop that runs in it.
#pragma once

#include <functional>
#include <memory>

#include "hexrun/abi/host.h"

namespace hexrun::core {

class Threads {
 public:
  /// A count of 0 takes the CPUs that the process may use.
  /// What they allocate is held to the limit, unless that is 0.
  explicit Threads(size_t count, size_t memory_limit = 0);
  ~Threads();

  size_t count() const { return count_; }

  /// Runs `work` with at most `count()` threads in it at once, callers included.
  void execute(const std::function<void()>& work) const;

 private:
  struct Arena;

  size_t count_;
  std::unique_ptr<Arena> arena_;
};

/// `hxr_host` describes these two.
size_t num_workers();
void parallel_for(size_t count, hxr_task task, void* context);

}  // namespace hexrun::core
