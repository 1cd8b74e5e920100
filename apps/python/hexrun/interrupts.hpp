// Lets Ctrl-C stop long work in C++. Python itself only looks at signals between its own steps.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "gil_release.hpp"
#include "hexrun/hexrun.hpp"

namespace hexrun::python {

/// Chains a handler of SIGINT in front of Python's. It does so only on the main thread, since
/// Python interrupts no other.
class SigintWatcher {
 public:
  SigintWatcher() {
    struct sigaction present {};
    is_installed_ = gettid() == getpid() && sigaction(SIGINT, nullptr, &present) == 0 &&
                    present.sa_handler != SIG_DFL && present.sa_handler != SIG_IGN &&
                    (present.sa_flags & SA_SIGINFO) == 0;
    if (is_installed_) {
      // A child that another thread forked during a run finds ours already there.
      python_handler = present.sa_handler != on_signal ? present : python_handler;
      has_signal = false;
      present.sa_handler = on_signal;
      sigaction(SIGINT, &present, nullptr);
    }
  }

  ~SigintWatcher() {
    if (is_installed_) {
      sigaction(SIGINT, &python_handler, nullptr);
    }
  }

  SigintWatcher(const SigintWatcher&) = delete;
  SigintWatcher& operator=(const SigintWatcher&) = delete;

  Cancelled cancelled() const {
    return is_installed_ ? Cancelled([] { return has_signal.load(); }) : GilRelease::is_exiting;
  }

 private:
  static void on_signal(int number) {
    python_handler.sa_handler(number);
    has_signal = true;
  }

  static inline struct sigaction python_handler;
  static inline std::atomic<bool> has_signal;
  bool is_installed_;
};

/// Calls `work(cancelled)` without the GIL. As with Python's own system calls, work that a signal
/// has stopped starts again if the signal's handler raises nothing.
template <class Work>
auto interruptibly(const Work& work) {
  while (true) {
    Cancelled cancelled;
    try {
      const SigintWatcher watcher;
      cancelled = watcher.cancelled();
      const GilRelease unlocked;
      return work(cancelled);
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_CANCELLED || !cancelled()) {
        throw;
      }
    }
    if (PyErr_CheckSignals() != 0) {
      throw pybind11::error_already_set();
    }
  }
}

}  // namespace hexrun::python
