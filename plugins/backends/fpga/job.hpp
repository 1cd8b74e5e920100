// Tasks that the engine runs on one doorbell.
#pragma once

#include "fpga/compiler/assembler.hpp"
#include "hexrun/sdk/call.hpp"

namespace hexrun::fpga {

/// Is told, now and then, which node the engine is at.
using Progress = std::function<void(Node)>;

class Job {
 public:
  /// The run's tensors. The job's image goes after them.
  struct Workspace {
    const sdk::ArenaPlanner& arena;
    size_t bytes;
  };

  void add(Task task) { tasks_.push_back(std::move(task)); }

  /// A profile gets a row for each task, with the job's time shared out by their cycles.
  void run(Driver& driver, Workspace workspace, sdk::Call call, const Progress& progress);

 private:
  void record(sdk::Call call, std::span<const Counters> ends, std::chrono::nanoseconds time) const;

  std::vector<Task> tasks_;
  Image image_;
  std::vector<Quantization> assembled_for_;  ///< Each image's, which a run may measure anew.
};

}  // namespace hexrun::fpga
