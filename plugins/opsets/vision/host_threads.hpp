// Gives OpenCV's parallel loops to the host. On threads of OpenCV's own they would pass a session's
// limit of threads, and could hang in a forked child.
#pragma once

#include <opencv2/core/parallel/parallel_backend.hpp>

#include "hexrun/sdk/host.hpp"

namespace hexrun::vision {

class HostThreads : public cv::parallel::ParallelForAPI {
 public:
  /// OpenCV has one such setting for the whole process.
  static void install() {
    cv::parallel::setParallelForBackend(std::make_shared<HostThreads>(), false);
  }

  void parallel_for(int tasks, FN_parallel_for_body_cb_t body, void* context) override {
    sdk::parallel_for(tasks, [&](int task, size_t /*worker*/) { body(task, task + 1, context); });
  }

  int getThreadNum() const override { return 0; }
  int getNumThreads() const override { return static_cast<int>(sdk::host->num_workers()); }
  int setNumThreads(int /*count*/) override { return getNumThreads(); }
  const char* getName() const override { return "hexrun"; }
};

}  // namespace hexrun::vision
