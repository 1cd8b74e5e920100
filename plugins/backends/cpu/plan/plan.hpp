// The steps of a partition for one set of shapes, and the memory that they use.
#pragma once

#include "cpu/runtime/machine.hpp"
#include "cpu/runtime/work.hpp"
#include "hexrun/sdk/cache_line.hpp"

namespace hexrun::cpu {

/// One row of the profile: work that all threads finish before the next step starts.
struct Step {
  const char* kernel;  ///< The name that the profile shows.
  std::vector<const hxr_node*> nodes;
  Work work;

  // The rest is needed only while the plan is made.

  /// Every buffer that the step reads or writes. Those of `images` come first.
  std::vector<size_t> buffers;

  /// These two are set if the step can be done in bands of rows. The last image is the output.
  RowWorkPointer row_work;
  std::vector<View> images;
};

struct Buffer {
  enum Kind : uint8_t { kArena, kInput, kOutput, kConstant };

  Kind kind;
  size_t index;  ///< An offset in the arena, a place in the call's list, or a constant's value id.
  hxr_dtype dtype;
  size_t bytes = 0;      ///< This is 0 unless the buffer is in the arena.
  bool is_used = false;  ///< Whether a step has a view of it.
};

/// All that a run needs. A call's scratch memory holds the arena, and then each thread's scratch.
struct Plan {
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  size_t arena_bytes = 0;
  int64_t thread_scratch_bytes = 0;  ///< The most that any step needs.
};

/// Processors fetch cache lines in pairs, so two threads' memory starts at least this far apart.
inline constexpr int64_t kThreadAlignment = 2 * sdk::kCacheLineBytes;

}  // namespace hexrun::cpu
