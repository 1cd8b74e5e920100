#include "base/helper_threads.hpp"

#include <pthread.h>

#include <boost/intrusive/list.hpp>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace hexrun::core {
namespace {

constexpr std::chrono::seconds kLongIdle(5);

/// That of oneTBB's threads, which run models too. The default would be all of `ulimit -s`.
constexpr size_t kStackBytes = size_t{4} << 20;

struct Helper : boost::intrusive::list_base_hook<> {
  Job* job = nullptr;
  std::condition_variable has_job;
};

struct Helpers {
  std::mutex mutex;
  boost::intrusive::list<Helper> idle;  ///< The last to have worked is first: its cache is warm.
};

/// It is never destroyed, since the threads may outlast the statics. A child has none of them.
Helpers& helpers() {
  alignas(Helpers) static std::byte memory[sizeof(Helpers)];
  static Helpers* const all = [] {
    pthread_atfork(nullptr, nullptr, [] { new (memory) Helpers; });
    return new (memory) Helpers;
  }();
  return *all;
}

void* serve(void* first) {
  Helper self;
  self.job = static_cast<Job*>(first);
  while (self.job != nullptr) {
    std::exchange(self.job, nullptr)->run();
    Helpers& all = helpers();
    std::unique_lock lock(all.mutex);
    all.idle.push_front(self);
    if (!self.has_job.wait_for(lock, kLongIdle, [&] { return self.job != nullptr; })) {
      all.idle.erase(all.idle.iterator_to(self));
    }
  }
  return nullptr;
}

bool wake_helper(Job& job) {
  Helpers& all = helpers();
  const std::lock_guard lock(all.mutex);
  if (all.idle.empty()) {
    return false;
  }
  Helper& helper = all.idle.front();
  all.idle.pop_front();
  helper.job = &job;
  helper.has_job.notify_one();
  return true;
}

bool start_helper(Job& job) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, serve, &job);
  pthread_attr_destroy(&attributes);
  return failure == 0;
}

}  // namespace

void run_on_helper(Job& job) noexcept {
  if (!wake_helper(job) && !start_helper(job)) {
    job.run();
  }
}

}  // namespace hexrun::core
