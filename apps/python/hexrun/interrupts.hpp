// Lets Ctrl-C stop long work in C++. Python itself only looks at signals between its own steps.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "hexrun/hexrun.hpp"
#include "unlocked.hpp"

namespace hexrun::python {

/// Stands before Python's handler of SIGINT, on the main thread: Python interrupts no other.
class Eavesdropper {
 public:
  Eavesdropper() {
    struct sigaction present {};
    is_listening_ = gettid() == getpid() && sigaction(SIGINT, nullptr, &present) == 0 &&
                    present.sa_handler != SIG_DFL && present.sa_handler != SIG_IGN &&
                    (present.sa_flags & SA_SIGINFO) == 0;
    if (is_listening_) {
      // A child that another thread forked during a run finds ours already there.
      pythons = present.sa_handler != hear ? present : pythons;
      has_heard = false;
      present.sa_handler = hear;
      sigaction(SIGINT, &present, nullptr);
    }
  }

  ~Eavesdropper() {
    if (is_listening_) {
      sigaction(SIGINT, &pythons, nullptr);
    }
  }

  Eavesdropper(const Eavesdropper&) = delete;
  Eavesdropper& operator=(const Eavesdropper&) = delete;

  Cancelled cancelled() const {
    return is_listening_ ? Cancelled([] { return has_heard.load(); }) : Unlocked::is_exiting;
  }

 private:
  static void hear(int number) {
    pythons.sa_handler(number);
    has_heard = true;
  }

  static inline struct sigaction pythons;
  static inline std::atomic<bool> has_heard;
  bool is_listening_;
};

/// Calls `work(cancelled)` without the GIL. As with Python's own system calls, work that a signal
/// has stopped starts again if the signal's handler raises nothing.
template <class Work>
auto interruptibly(const Work& work) {
  while (true) {
    Cancelled cancelled;
    try {
      const Eavesdropper eavesdropper;
      cancelled = eavesdropper.cancelled();
      const Unlocked unlocked;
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
