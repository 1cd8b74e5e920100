// Threads for the work that no caller is there to do: an asynchronous run, a branch that overlaps
// another, or a wait for a device. They start on demand and end when they have long been idle. How
// many work at once is for the run queues to say.
#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <coroutine>

namespace hexrun::core {

/// It lies in its owner's memory, so handing it on cannot fail.
class Job : public boost::intrusive::list_base_hook<> {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  virtual void run() noexcept = 0;
};

/// If no thread can be started, the caller runs it.
void run_on_helper(Job& job) noexcept;

/// A coroutine that awaits one goes on in a helper thread.
struct MoveToHelper : Job, std::suspend_always {
  void await_suspend(std::coroutine_handle<> handle) noexcept {
    awaiting = handle;
    run_on_helper(*this);
  }

  void run() noexcept override { awaiting.resume(); }

  std::coroutine_handle<> awaiting;
};

}  // namespace hexrun::core
