// A partition at one set of shapes: the host's steps and the engine's jobs, and their memory.
#pragma once

#include "fpga/job.hpp"

namespace hexrun::fpga {

/// Where a dense tensor lies in the host's memory.
struct Place {
  enum Kind : uint8_t { kScratch, kInput, kOutput, kConstant };

  Kind kind;
  size_t index = 0;
  const void* constant = nullptr;
};

class Plan {
 public:
  /// What a host step is given on each run.
  struct RunContext {
    template <class T>
    T* at(Place place) const {
      return static_cast<T*>(address(place));
    }

    void* address(Place place) const;
    size_t offset(size_t buffer) const { return plan.arena_.offset(buffer); }

    const Plan& plan;
    Driver& driver;
    sdk::Call call;
  };

  /// Work for the host, which ends the job before it.
  struct HostStep {
    const char* name;
    std::vector<Place> places;     ///< The step reads or writes these on the host.
    std::optional<size_t> buffer;  ///< The step reads or writes this on the device.
    std::function<void(const RunContext&)> work;
    std::span<const hxr_node* const> nodes;
  };

  Place add_scratch(size_t bytes) { return {Place::kScratch, scratch_.add(bytes)}; }
  size_t add_buffer(int64_t lines);
  void add(HostStep step);
  void add(Workload workload);

  /// Places the buffers. Nothing is added afterwards.
  void close();

  size_t scratch_bytes() const { return scratch_bytes_; }
  void run(Driver& driver, sdk::Call call, const Progress& progress);

  /// These write and read the commands of each job in turn.
  void save(sdk::BlobWriter writer) const;
  void load(sdk::BlobReader blob);

 private:
  /// A job, and the host steps that follow it. Either may be empty.
  struct Segment {
    Job job;
    std::vector<HostStep> steps;
  };

  std::vector<Segment> segments_{1};
  size_t time_ = 0;
  sdk::ArenaPlanner scratch_;
  sdk::ArenaPlanner arena_;
  size_t scratch_bytes_ = 0;
  size_t arena_bytes_ = 0;
};

}  // namespace hexrun::fpga
