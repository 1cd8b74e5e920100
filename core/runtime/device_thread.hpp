// A thread that waits for a device, so that none of the session's workers has to.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace hexrun::core {

class DeviceThread {
 public:
  using Jobs = std::list<std::function<void()>>;
  using Job = Jobs::iterator;

  /// Jobs are made ahead, so that submitting one cannot fail. They must not throw.
  Job add() { return idle_.emplace(idle_.end()); }

  /// Jobs run in order. One is submitted again only after it has begun.
  void submit(Job job) noexcept {
    const std::lock_guard lock(mutex_);
    ready_.splice(ready_.end(), idle_, job);
    has_news_.notify_one();
  }

  ~DeviceThread() {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
    has_news_.notify_one();
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_news_.wait(lock, [&] { return is_ending_ || !ready_.empty(); });
      if (ready_.empty()) {
        return;
      }
      const auto job = ready_.begin();
      idle_.splice(idle_.end(), ready_, job);
      lock.unlock();
      (*job)();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable has_news_;
  Jobs idle_;
  Jobs ready_;
  bool is_ending_ = false;
  std::jthread thread_{[this] { serve(); }};
};

}  // namespace hexrun::core
