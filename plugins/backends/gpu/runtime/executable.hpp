// A compiled plan that can be run. It binds the plan to real buffers, records the commands once,
// and then for each run uploads the inputs, submits the pieces and downloads the outputs.
#pragma once

#include "gpu/runtime/cache_run.hpp"
#include "gpu/runtime/compiled_plan.hpp"

namespace hexrun::gpu {

/// All are in nanoseconds. The host's clock times the transfers, and the device's the dispatches.
struct RunTimes {
  uint64_t upload = 0;
  std::vector<uint64_t> dispatches;
  uint64_t download = 0;
};

class Executable {
 public:
  Executable(const Program& program, sdk::Shapes shapes, const PlanHints& hints);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Plan& plan() const { return compiled_.plan; }

  void run(sdk::Call call);

  /// Runs one dispatch at a time, and times each. The device must have a clock. The call's outputs
  /// are left alone unless `makes_outputs` is set.
  RunTimes run_timed(sdk::Call call, bool makes_outputs);

 private:
  /// What one run holds while it lasts.
  struct Resources;

  using Buffers = std::span<const std::shared_ptr<Buffer>>;

  /// Commands hold the addresses of buffers, so they are recorded for each set of them that is met.
  struct Recording {
    std::vector<std::weak_ptr<Buffer>> buffers;  ///< The late ones, if any, and then the arena.
    bool is_timed;
    std::unique_ptr<CommandList> list;
  };

  CommandList& commands_for(Workspace& workspace, Buffers late, bool is_timed);
  std::vector<Dispatch> bind(const Buffer& arena, Buffers late) const;

  /// Returns the tables that the arena lacks, and marks its contents as unknown.
  std::span<const Plan::Table* const> claim_arena(Workspace& workspace) const;

  void submit_pieces(Stream& stream, CommandList& list, std::span<const Copy> uploads,
                     std::span<const Copy> downloads) const;

  const Program& program_;
  const CompiledPlan compiled_;
  const uint64_t serial_number_;

  /// Piece i has the dispatches from entry i up to entry i + 1. There is always a piece.
  const std::vector<size_t> piece_bounds_;

  std::vector<const Plan::Table*> all_tables_;
  std::vector<const Plan::Table*> overwritten_tables_;  ///< A run reuses the memory of these.
  std::vector<Recording> recordings_;
};

}  // namespace hexrun::gpu
