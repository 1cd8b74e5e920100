#include "base/threads.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <optional>
#include <utility>

#include "base/log.hpp"
#include "base/thread_context.hpp"
#include "hexrun/sdk/cache_line.hpp"
#include "os/cpu_quota.hpp"
#include "os/fork.hpp"

namespace hexrun::core {
namespace {

/// oneTBB never starts more threads than this on a small machine.
constexpr size_t kMaxThreads = 256;

size_t visible_cpus() { return static_cast<size_t>(tbb::info::default_concurrency()); }

constexpr uint32_t kNever = UINT32_MAX;

/// The `fork_depth` of the process that started the pool.
std::atomic<uint32_t> pool_depth = kNever;

void announce_lost_pool(size_t count) {
  static std::atomic<uint32_t> told_at = kNever;
  if (count > 1 && told_at.exchange(fork_depth()) != fork_depth()) {
    notice("this process was forked after Hexrun had started its threads, so each run uses one ",
           "thread; fork before the first session is made, or spawn the process, to use ", count);
  }
}

/// The indices that one worker starts on. Each has a cache line to itself.
class alignas(sdk::kCacheLineBytes) Share {
 public:
  void assign(size_t begin, size_t end) {
    begin_ = begin;
    end_ = end;
    left_.store(static_cast<int64_t>(end - begin), std::memory_order_relaxed);
  }

  /// The owner works from the front and thieves from the back, so that the owner's run is unbroken.
  std::optional<size_t> take(bool is_owner) {
    if (left_-- <= 0) {
      return std::nullopt;
    }
    return is_owner ? begin_++ : --end_;
  }

 private:
  size_t begin_ = 0;
  std::atomic<size_t> end_;
  std::atomic<int64_t> left_;
};

}  // namespace

struct ThreadArena::Arena {
  std::optional<tbb::global_control> oversubscription;
  tbb::task_arena arena;
};

ThreadArena::ThreadArena(size_t count)
    : count_(count > 0 ? count : std::min(visible_cpus(), cpu_quota("/").value_or(SIZE_MAX))),
      queue_(count_) {
  if (count_ > std::max(visible_cpus(), kMaxThreads)) {
    fail(HXR_ERROR_USAGE, count_, " threads are too many for ", visible_cpus(), " CPUs");
  }
  if (!has_thread_pool()) {
    return;
  }
  pool_depth = fork_depth();
  arena_ = std::make_unique<Arena>();
  if (count_ > visible_cpus()) {
    arena_->oversubscription.emplace(tbb::global_control::max_allowed_parallelism, count_);
  }
  arena_->arena.initialize(static_cast<int>(count_));
}

ThreadArena::~ThreadArena() {
  if (!has_thread_pool()) {
    std::ignore = arena_.release();  // It is the parent's.
  }
}

void ThreadArena::execute(const std::function<void()>& work,
                          const std::shared_ptr<MemoryBudget>& budget) const {
  const auto in_context = [&] {
    const ScopedContext context(count_, budget);
    work();
  };
  if (has_thread_pool()) {
    arena_->arena.execute(in_context);
  } else {
    announce_lost_pool(count_);
    in_context();
  }
}

bool has_thread_pool() { return pool_depth == kNever || pool_depth == fork_depth(); }

size_t num_workers() { return this_thread_context().num_workers; }

// Static partitioning with work stealing. Worker w of W owns the indices from w·count/W to
// (w+1)·count/W, so it meets the data that it wrote in the layer before, still in its cache. When
// its own share is done it steals from the far ends of the others', so that a slow or late core
// holds nobody up.
void parallel_for(size_t count, hxr_task task, void* context) {
  const size_t workers =
      num_workers() > 1 && has_thread_pool() ? std::min(count, num_workers()) : 1;
  // It cannot fail, so without memory for the shares or for oneTBB's tasks, the caller does all.
  const std::unique_ptr<Share[]> shares(workers > 1 ? new (std::nothrow) Share[workers] : nullptr);
  if (!shares) {
    for (size_t index = 0; index < count; ++index) {
      task(context, index, 0);
    }
    return;
  }
  for (size_t worker = 0; worker < workers; ++worker) {
    shares[worker].assign(worker * count / workers, (worker + 1) * count / workers);
  }
  const size_t all_workers = num_workers();
  const std::shared_ptr<MemoryBudget> budget = this_thread_context().budget;
  const auto work = [&](size_t worker) {
    const ScopedContext callers(all_workers, budget);
    for (size_t distance = 0; distance < workers; ++distance) {
      Share& share = shares[(worker + distance) % workers];
      while (const std::optional<size_t> index = share.take(distance == 0)) {
        task(context, *index, worker);
      }
    }
  };
  // Without isolation, the waiting caller could take up another request's partition, and this loop
  // would not return until that was done.
  try {
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(size_t{0}, workers, work, tbb::static_partitioner()); });
  } catch (const std::bad_alloc&) {
    work(0);
  }
}

}  // namespace hexrun::core
