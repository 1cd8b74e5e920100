// A program at one set of shapes: its plan, and the commands that are recorded for it.
#pragma once

#include "gpu/plan/plan.hpp"
#include "gpu/runtime/device_tensor.hpp"
#include "gpu/runtime/program.hpp"
#include "gpu/runtime/workspaces.hpp"

namespace hexrun::gpu {

class Instance {
 public:
  Instance(const Program& program, sdk::Shapes shapes);

  static size_t scratch_bytes() { return 0; }
  void run(sdk::Call call);

 private:
  using Submissions = std::vector<std::unique_ptr<Recording>>;

  /// Commands hold addresses, so they are recorded for each arena that the instance meets.
  struct Recorded {
    std::weak_ptr<Buffer> arena;
    bool timed;
    bool is_divided;
    Submissions commands;
  };

  /// There is one, unless the run can be stopped and is long.
  const Submissions& submissions_for(const std::shared_ptr<Buffer>& arena, const hxr_call& call);
  std::vector<Copy> stage_inputs(sdk::Call call, const Workspaces::Lease& workspace) const;
  void check_indices(const Buffer& staging) const;
  void report(sdk::Call call, std::span<const uint64_t> nanoseconds) const;

  const Program& program_;
  Plan plan_;
  std::vector<Recorded> recorded_;
};

}  // namespace hexrun::gpu
