// The steps of a partition for one set of shapes, and the memory that they use.
#pragma once

#include <functional>
#include <memory>

#include "cpu/plan/frame.hpp"
#include "hexrun/base/window.hpp"

namespace hexrun::cpu {

using base::divide_up;
using base::Range;

struct Machine {
  const Kernels& kernels;
  int64_t cache_bytes;  ///< One core's second-level cache.
  bool fuses;
  bool uses_halves;

  /// The least number of tasks for each worker. It is over 1 where some cores are faster than
  /// others, so that they can take over the others' work.
  int64_t least_tasks;
};

inline int64_t num_workers() { return static_cast<int64_t>(sdk::host->num_workers()); }

/// One of `parts` nearly equal parts of `count` items.
inline Range part_of(int64_t count, int64_t part, int64_t parts) {
  return {part * count / parts, (part + 1) * count / parts};
}

using Work = std::function<void(const Frame&)>;

/// Work that makes each row of an image from nearby rows of others, and so can be done in bands.
class RowPass {
 public:
  virtual ~RowPass() = default;

  /// All of it, on the host's threads.
  virtual void run(const Frame& frame) const = 0;

  /// Some rows of one image, on this thread.
  virtual void run_rows(const Frame& frame, int64_t image, Range rows, size_t worker) const = 0;

  /// The rows of its first input that these need, padding included. Of any other it reads the same.
  virtual Range rows_read(Range rows) const { return rows; }

  virtual int64_t weight_bytes() const { return 0; }
};
using RowPassPointer = std::shared_ptr<const RowPass>;

struct Step {
  const char* kernel;
  std::vector<const hxr_node*> nodes;
  Work work;
  std::vector<size_t> buffers;  ///< All that it reads or writes.

  // Only while it is planned, and if it can be done in bands.
  RowPassPointer pass;
  std::vector<View> images;  ///< Its inputs, and last its output.
};

struct Buffer {
  enum Kind : uint8_t { kScratch, kInput, kOutput, kConstant };
  Kind kind;
  size_t index;  ///< An offset in the scratch, a place in the call's list, or a constant's id.
  hxr_dtype dtype;
  size_t bytes = 0;  ///< For kScratch.
};

/// All that a run needs.
struct Plan {
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  size_t arena_bytes = 0;     ///< The workers' own memory follows the buffers.
  int64_t worker_floats = 0;  ///< The most that any step needs.
};

}  // namespace hexrun::cpu
