// An asynchronous run, as an event loop waits for it. The thread that ends the run touches nothing
// of Python's: it only makes a file descriptor readable.
#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include <list>

#include "gil_release.hpp"
#include "hexrun/hexrun.hpp"

namespace hexrun::python {

/// Tells one event loop which of its runs have ended.
class Inbox {
 public:
  Inbox() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ < 0) {
      throw std::system_error(errno, std::generic_category(), "eventfd");
    }
  }

  ~Inbox() { close(descriptor_); }
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  int descriptor() const { return descriptor_; }

  /// The list has the run's number. It is made ahead, so that this cannot fail.
  void post(std::list<uint64_t>& number) {
    const std::lock_guard lock(mutex_);
    ended_.splice(ended_.end(), number);
    eventfd_write(descriptor_, 1);
  }

  std::list<uint64_t> take() {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    eventfd_read(descriptor_, &count);
    return std::exchange(ended_, {});
  }

 private:
  int descriptor_;
  std::mutex mutex_;
  std::list<uint64_t> ended_;
};

/// If it is destroyed early, it cancels the run and waits, so the run never outlives its arrays.
class AsyncRun {
 public:
  AsyncRun(const Session& session, const std::vector<TensorView>& inputs, RunOptions options,
           std::shared_ptr<Inbox> inbox, uint64_t number)
      : state_(std::make_shared<State>(std::move(inbox), number)),
        ended_(state_->promise.get_future()) {
    options.cancelled = [state = state_] {
      return state->is_cancelled || GilRelease::is_exiting();
    };
    session.run_async(inputs, std::move(options), [state = state_](std::future<Result> result) {
      state->promise.set_value(std::move(result));
      state->inbox->post(state->number);
      state->work.reset();
    });
  }

  ~AsyncRun() {
    if (ended_.valid() && process_ == getpid()) {
      cancel();
      ended_.wait();
    }
  }

  AsyncRun(const AsyncRun&) = delete;
  AsyncRun& operator=(const AsyncRun&) = delete;

  void cancel() { state_->is_cancelled = true; }

  /// Call it once, after the inbox has given the run's number.
  Result result() { return ended_.get().get(); }

 private:
  struct State {
    State(std::shared_ptr<Inbox> own, uint64_t id) : inbox(std::move(own)), number{id} {}

    std::shared_ptr<Inbox> inbox;
    std::list<uint64_t> number;
    std::atomic<bool> is_cancelled = false;
    std::promise<std::future<Result>> promise;
    std::optional<GilRelease::Work> work{std::in_place};
  };

  std::shared_ptr<State> state_;
  std::future<std::future<Result>> ended_;
  pid_t process_ = getpid();
};

}  // namespace hexrun::python
