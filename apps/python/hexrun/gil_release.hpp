// Releases the GIL around native work. That work may still be going on in a daemon thread when the
// interpreter exits.
#pragma once

#include <cxxabi.h>
#include <pthread.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

namespace hexrun::python {

/// Releases the GIL while it lives.
class GilRelease {
 public:
  /// Native work that the exit waits for.
  struct Work {
    Work() { ++count; }
    ~Work() { --count; }
    Work(const Work&) = delete;
    Work& operator=(const Work&) = delete;
  };

  GilRelease() : state_(PyEval_SaveThread()) {}

  /// A finalising interpreter ends a thread that asks for the GIL, by unwinding its stack. That
  /// would abort here, or free Python's objects without the GIL, so the thread waits for the exit.
  ~GilRelease() {
    work_.reset();
    try {
      PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      while (true) {
        pause();
      }
    }
  }

  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  /// Work must stop once this is true.
  static bool is_exiting() { return has_exit_begun; }

  /// Has the exit wait for work to stop, before it destroys the statics that the work uses.
  static void prepare_for_exit() {
    pthread_atfork(nullptr, nullptr, [] { count = 0; });
    Py_AtExit([] {
      using namespace std::chrono_literals;
      has_exit_begun = true;
      const auto deadline = std::chrono::steady_clock::now() + 10s;  // A driver may have hung.
      while (count > 0 && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(1ms);
      }
    });
  }

 private:
  static inline std::atomic<int> count;
  static inline std::atomic<bool> has_exit_begun;
  std::optional<Work> work_{std::in_place};
  PyThreadState* state_;
};

}  // namespace hexrun::python
