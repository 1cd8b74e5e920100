// A model of the NPU and its driver, in software. Put your own driver's calls in its place.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "commands.hpp"

namespace npu {

struct Job {
  const Executable* executable = nullptr;
  uint8_t* scratch = nullptr;
  std::vector<uint8_t*> inputs;
  std::vector<uint8_t*> outputs;
  std::function<void()> done;  ///< It is called on the driver's thread, as from an interrupt.
};

class Chip {
 public:
  /// Returns at once. Jobs run in order.
  void enqueue(Job job);

 private:
  void serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Job> jobs_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace npu
