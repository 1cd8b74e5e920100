// A job is the workloads that the engine runs from one start, with no help from the host.
#pragma once

#include "fpga/compiler/assembler.hpp"
#include "hexrun/sdk/call.hpp"

namespace hexrun::fpga {

/// A job calls this now and then, with the node that the engine has reached.
using Progress = std::function<void(Node)>;

class Job {
 public:
  /// The run's tensors in the device's memory. The job's image is written after them.
  struct Workspace {
    const sdk::ArenaPlanner& arena;
    size_t bytes;
  };

  void add(Workload workload) { workloads_.push_back(std::move(workload)); }

  /// A profile gets a row for each workload, with the job's time shared out by their cycles.
  void run(Driver& driver, Workspace workspace, sdk::Call call, const Progress& progress);

  /// Writes the commands, unless only a run can tell the quantisation of some input.
  void save(Workspace workspace, sdk::BlobWriter writer) const;

  /// Takes the commands that `save` has written for the same workloads.
  void load(sdk::BlobReader& blob);

 private:
  std::vector<Quantization> input_quantizations() const;
  void record(sdk::Call call, std::span<const Counters> ends, std::chrono::nanoseconds time) const;

  std::vector<Workload> workloads_;
  JobImage image_;

  /// The input quantisations that `image_` was assembled for, which a run may measure anew.
  std::vector<Quantization> assembled_for_;
};

}  // namespace hexrun::fpga
