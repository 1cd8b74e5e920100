#include "host/threads.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_scheduler_observer.h>

#include <atomic>
#include <optional>

#include "hexrun/error.hpp"
#include "host/budget.hpp"
#include "host/cpu_quota.hpp"

namespace hexrun::core {
namespace {

/// oneTBB never starts more threads than this on a small machine.
constexpr size_t kMaxThreads = 256;

size_t visible_cpus() { return static_cast<size_t>(tbb::info::default_concurrency()); }

/// oneTBB's own count will not do: for an arena of one thread, it says 2 while work is queued.
thread_local size_t workers_here = 1;

/// Tells each thread that enters an arena whose work it does.
class Doorkeeper : public tbb::task_scheduler_observer {
 public:
  Doorkeeper(tbb::task_arena& arena, size_t count, std::shared_ptr<Budget> budget)
      : task_scheduler_observer(arena), count_(count), budget_(std::move(budget)) {
    observe(true);
  }
  ~Doorkeeper() override { observe(false); }

  void on_scheduler_entry(bool /*is_worker*/) override {
    workers_here = count_;
    Budget::current() = budget_;
  }

  void on_scheduler_exit(bool /*is_worker*/) override {
    workers_here = 1;
    Budget::current() = nullptr;
  }

 private:
  size_t count_;
  std::shared_ptr<Budget> budget_;
};

/// The indices that one worker starts on. Each has a cache line to itself.
class alignas(64) Share {
 public:
  void assign(size_t begin, size_t end) {
    begin_ = begin;
    end_ = end;
    left_.store(static_cast<int64_t>(end - begin), std::memory_order_relaxed);
  }

  /// The owner works from the front and helpers from the back, so that the owner's run is unbroken.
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

struct Threads::Arena {
  std::optional<tbb::global_control> oversubscription;
  tbb::task_arena arena;
  std::optional<Doorkeeper> doorkeeper;
};

Threads::Threads(size_t count, size_t memory_limit)
    : count_(count > 0 ? count : std::min(visible_cpus(), cpu_quota("/").value_or(SIZE_MAX))),
      arena_(std::make_unique<Arena>()) {
  if (count_ > visible_cpus()) {
    if (count_ > kMaxThreads) {
      fail(HXR_ERROR_USAGE, count_, " threads are too many for ", visible_cpus(), " CPUs");
    }
    arena_->oversubscription.emplace(tbb::global_control::max_allowed_parallelism, count_);
  }
  arena_->arena.initialize(static_cast<int>(count_));
  arena_->doorkeeper.emplace(arena_->arena, count_,
                             memory_limit > 0 ? std::make_shared<Budget>(memory_limit) : nullptr);
}

Threads::~Threads() = default;

void Threads::execute(const std::function<void()>& work) const { arena_->arena.execute(work); }

size_t num_workers() { return workers_here; }

// Each worker takes a contiguous share, so that it meets the data which it wrote in the loop
// before, and then helps with the others', so that a slow or late core holds nobody up.
void parallel_for(size_t count, hxr_task task, void* context) {
  const size_t workers = std::min(count, num_workers());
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
  const auto work = [&](size_t worker) {
    for (size_t turn = 0; turn < workers; ++turn) {
      Share& share = shares[(worker + turn) % workers];
      while (const std::optional<size_t> index = share.take(turn == 0)) {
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
