// What a partition does at one set of shapes: its memory, its dispatches and its copies. A plan
// holds offsets and no handles, so it is made and tested without a driver.
#pragma once

#include "common/table.hpp"
#include "gpu/plan/limits.hpp"
#include "gpu/plan/params.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::gpu {

/// The memory behind a view, which is a range of the arena or of a block of weights. A view's
/// `buffer` is an index into `Plan::allocations`.
struct Allocation {
  int storage;
  size_t bytes;
  size_t offset = 0;
  std::optional<size_t> weight_block;  ///< This is empty for a range of the arena.
};

/// The distance in bytes between the Params of consecutive dispatches.
inline constexpr size_t kParamsStride = aligned(sizeof(Params));

struct PlannedDispatch {
  std::string_view shader;

  /// The fused op that this dispatch belongs to. A copy that lays out an output has none.
  std::optional<size_t> fused_op;

  /// The allocation of the result, and then that of each input slot that is used.
  std::array<std::optional<size_t>, 1 + NUM_SLOTS> allocations;

  std::array<uint32_t, 2> workgroups;

  /// So much work comes before this dispatch that a run that can be cancelled ends a submission
  /// there, and checks its deadline.
  bool follows_cancellation_point;
};

/// Bytes of an allocation that are copied from or to staging memory. An empty tensor has none.
struct Transfer {
  size_t allocation;
  size_t offset;
  size_t bytes;
  size_t staging_offset;
};

struct Plan {
  /// Data that the host computed for this shape. It is uploaded with each run's inputs, so that a
  /// new shape allocates nothing on the device.
  struct Table {
    Transfer transfer;
    base::Table<int32_t> words;
  };

  /// One of the partition's inputs or outputs.
  struct Port {
    size_t index;
    Transfer transfer;
  };

  /// What check_indices.comp found: int64 indices, of which one is out of range if any of the
  /// gather's indices is.
  struct IndexCheck {
    Transfer transfer;
    sdk::Node node;
    int64_t extent;
    bool from_start_only;
  };

  std::vector<Allocation> allocations;
  std::vector<PlannedDispatch> dispatches;
  size_t params = 0;  ///< The allocation of the table that holds the Params of every dispatch.
  std::vector<Table> tables;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<IndexCheck> index_checks;
  size_t arena_bytes = 0;
  size_t staging_bytes = 0;
};

}  // namespace hexrun::gpu
