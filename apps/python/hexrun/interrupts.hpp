// Lets Ctrl-C stop long work in C++. Python itself only looks at signals between its own steps.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "hexrun/hexrun.hpp"

namespace hexrun::python {

/// Stands before Python's handler of SIGINT, on the main thread: Python interrupts no other.
class Eavesdropper {
 public:
  Eavesdropper() {
    is_listening_ = gettid() == getpid() && sigaction(SIGINT, nullptr, &pythons) == 0 &&
                    pythons.sa_handler != SIG_DFL && pythons.sa_handler != SIG_IGN &&
                    (pythons.sa_flags & SA_SIGINFO) == 0;
    if (is_listening_) {
      has_heard = false;
      struct sigaction ours = pythons;
      ours.sa_handler = [](int number) {
        pythons.sa_handler(number);
        has_heard = true;
      };
      sigaction(SIGINT, &ours, nullptr);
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
    return is_listening_ ? [] { return has_heard.load(); } : Cancelled();
  }

 private:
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
      const pybind11::gil_scoped_release released;
      return work(cancelled);
    } catch (const Error& error) {
      if (error.status() != HXR_ERROR_CANCELLED || !cancelled || !cancelled()) {
        throw;
      }
    }
    if (PyErr_CheckSignals() != 0) {
      throw pybind11::error_already_set();
    }
  }
}

}  // namespace hexrun::python
