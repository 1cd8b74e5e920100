#include "os/fork.hpp"

#include <pthread.h>

#include <memory>
#include <shared_mutex>

namespace hexrun::core {
namespace {

uint32_t depth = 0;

/// Each thread that holds a ForkSafeMutex shares this, and a fork takes it whole. It prefers its
/// readers, so a thread that holds a ForkSafeMutex may wait for another that has yet to take one.
std::shared_mutex gate;

/// A plugin may fork while its caller holds a ForkSafeMutex, as to start a compiler. That cannot
/// wait.
thread_local int held_here = 0;

void before_fork() {
  if (held_here == 0) {
    gate.lock();
  }
}

void in_parent() {
  if (held_here == 0) {
    gate.unlock();
  }
}

/// The gate knows its owner by a thread's id, which has changed, so it is made anew.
void in_child() {
  ++depth;
  if (held_here == 0) {
    std::construct_at(&gate);
  }
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

uint32_t fork_depth() { return depth; }

void ForkSafeMutex::lock() {
  if (held_here++ == 0) {
    gate.lock_shared();
  }
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  if (--held_here == 0) {
    gate.unlock_shared();
  }
}

}  // namespace hexrun::core
