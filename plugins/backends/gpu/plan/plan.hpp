// What a partition does at one set of shapes: its memory, its dispatches and its copies. A plan
// holds offsets and no handles, so it is made and tested without a driver.
#pragma once

#include <functional>
#include <set>

#include "common/table.hpp"
#include "gpu/plan/cache_layout.hpp"
#include "gpu/plan/kernel.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::gpu {

// A *late buffer* is one that each run supplies, since its size depends on the length of a cache.
// The first is the table of steps, and the others are the caches of `Plan::steps`.
inline constexpr size_t kTableBuffer = 0;
inline constexpr size_t kFirstCacheBuffer = 1;

/// The memory behind a view, which is a range of the arena or of a block of weights, or all of a
/// late buffer. A view's `buffer` is an index into `Plan::allocations`.
struct Allocation {
  int storage;
  size_t bytes;
  size_t offset = 0;
  std::optional<size_t> weight_block;  ///< This is empty for a range of the arena.

  /// Whether its rows are aligned to vec4s at every shape of the partition if they are at this one.
  bool is_rigid = true;

  std::optional<size_t> late_buffer;
};

struct PlannedDispatch {
  size_t variant;  ///< An index into `Plan::variants`.
  size_t params_bytes;

  /// The fused op that this dispatch belongs to. A copy that lays out an output has none.
  std::optional<size_t> fused_op;

  /// The allocation of the result, and then that of each input slot that is used.
  std::array<std::optional<size_t>, 1 + NUM_SLOTS> allocations;

  uint32_t workgroups;

  /// So much work comes before this dispatch that a new submission must start with it.
  bool starts_submission;
};

/// A point at which the planner could compute the same result in several ways.
struct Choice {
  std::string key;  ///< Problems with equal keys have the same candidates, and the same best one.
  std::optional<size_t> fused_op;
  std::vector<std::string> candidates;  ///< Their names, from the best by the family's table down.
  size_t chosen = 0;
};

/// What the runtime has learnt of the device.
struct PlanHints {
  std::set<std::string> refused;  ///< The labels of the variants that the driver would not compile.

  /// Returns the index of the candidate to take. If this is empty, the first is taken.
  std::function<size_t(const Choice&)> choose;

  /// The spare variants are the same for every shape, so only a partition's first plan needs them.
  bool wants_spares = true;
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

  /// Some int64s by which the host tells whether a node's data were valid, such as the findings of
  /// check_indices.comp.
  struct IndexCheck {
    Transfer transfer;
    sdk::Node node;
    std::function<void(Dims)> verify;  ///< Throws the node's error if they were not.
  };

  /// A `cached_attention`, whose lengths the host reads at each run.
  struct Step {
    sdk::Node node;
    CacheLayout layout;
    int64_t new_tokens;
    int64_t record;          ///< Its first quad in the table of steps.
    int64_t max_tokens = 0;  ///< The shaders cannot attend to more.
    bool has_cache;
    bool has_short_mask;
    bool is_mask_only_rule;  ///< Nothing else hides a key.

    // These are places among the partition's inputs and outputs.
    std::optional<size_t> mask;
    std::optional<size_t> starts;
    std::optional<size_t> length;
    std::array<std::optional<size_t>, kNumCacheParts> past;
    std::array<std::optional<size_t>, kNumCacheParts> present;

    // These are empty unless the node has them as constants.
    Shape constant_starts;
    Shape constant_length;
  };

  /// Returns the Launch of a dispatch, followed by its shader's own parameters.
  std::span<const std::byte> params_of(size_t dispatch) const {
    return std::as_bytes(std::span(tables.back().words))
        .subspan(dispatch * kParamsStride, dispatches[dispatch].params_bytes);
  }

  std::vector<Allocation> allocations;
  std::vector<PlannedDispatch> dispatches;
  std::vector<Variant> variants;
  std::vector<Variant> spare_variants;  ///< Those that the partition needs only at other shapes.
  std::vector<Choice> choices;

  /// The allocation of the last table, which holds the parameters of every dispatch.
  size_t params = 0;
  std::vector<Table> tables;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<IndexCheck> index_checks;
  std::vector<Step> steps;
  size_t arena_bytes = 0;
  size_t staging_bytes = 0;
};

}  // namespace hexrun::gpu
