// What the core needs in order to work in a child that `fork` has made. Such a child has a copy of
// the parent's memory, with its locks as they were, but none of the parent's other threads.
#pragma once

#include <cstdint>
#include <mutex>

namespace hexrun::core {

/// How many forks lie between this process and the one that loaded Hexrun.
uint32_t fork_depth();

/// Remembers the process that made it.
class ProcessOrigin {
 public:
  bool is_inherited() const { return depth_ != fork_depth(); }

 private:
  uint32_t depth_ = fork_depth();
};

/// A mutex that a child never finds locked, since `fork` waits until no other thread holds one.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

}  // namespace hexrun::core
