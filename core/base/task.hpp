// Coroutines, through which one piece of code serves a run that blocks and one that does not.
//
// A run is a chain of tasks. Where it must wait for a device it suspends, and the thread that ends
// the wait goes on with it. So nothing that belongs to a thread, such as a lock or a
// `ThreadContext`, may be held across a `co_await`.
#pragma once

#include <atomic>
#include <condition_variable>
#include <coroutine>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

namespace hexrun::core {

/// Lets one thread wait for another. The waiter may destroy it as soon as it wakes.
class Signal {
 public:
  void raise() {
    const std::lock_guard lock(mutex_);
    is_raised_ = true;
    has_changed_.notify_one();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    has_changed_.wait(lock, [&] { return is_raised_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable has_changed_;
  bool is_raised_ = false;
};

/// Starts when it is awaited. What its arguments refer to must last until it has ended.
template <class Result>
class [[nodiscard]] Task {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming): the language names it.
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type {
    struct End : std::suspend_always {
      void await_suspend(Handle task) noexcept {
        promise_type& promise = task.promise();
        if (promise.has_met.exchange(true)) {
          promise.signal != nullptr ? promise.signal->raise() : promise.awaiting.resume();
        }
      }
    };

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    End final_suspend() noexcept { return {}; }
    void return_value(Result value) { result = std::move(value); }
    void unhandled_exception() { failure = std::current_exception(); }

    std::optional<Result> result;
    std::exception_ptr failure;
    std::coroutine_handle<> awaiting;
    Signal* signal = nullptr;

    /// Set by the task's end and by its starter. Whichever comes second goes on, so a loop of tasks
    /// that never suspend does not deepen the stack.
    std::atomic<bool> has_met = false;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}

  ~Task() {
    if (handle_) {
      handle_.destroy();
    }
  }

  bool await_ready() const noexcept { return false; }

  bool await_suspend(std::coroutine_handle<> awaiting) noexcept {
    handle_.promise().awaiting = awaiting;
    return !start();
  }

  Result await_resume() {
    promise_type& promise = handle_.promise();
    if (promise.failure) {
      std::rethrow_exception(promise.failure);
    }
    return std::move(*promise.result);  // NOLINT(bugprone-unchecked-optional-access)
  }

  /// Runs it on this thread for as long as it can, and then blocks until it has ended.
  Result wait() && {
    Signal signal;
    handle_.promise().signal = &signal;
    if (!start()) {
      signal.wait();
    }
    return await_resume();
  }

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  /// Returns whether it has ended already.
  bool start() noexcept {
    handle_.resume();
    return handle_.promise().has_met.exchange(true);
  }

  Handle handle_;
};

/// A coroutine that starts at once, and that nobody awaits. It must not throw.
struct Detached {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

}  // namespace hexrun::core
