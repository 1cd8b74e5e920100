// The two forms that the work of a planned step takes.
#pragma once

#include <functional>
#include <memory>

#include "cpu/runtime/frame.hpp"
#include "cpu/runtime/parallel.hpp"

namespace hexrun::cpu {

/// Computes a step's whole output, on the host's threads.
using Work = std::function<void(const Frame&)>;

/// Work that makes each row of an image from nearby rows of other images. It can therefore be done
/// a band of rows at a time, which is what depth-first tiling needs.
class RowWork {
 public:
  virtual ~RowWork() = default;

  /// Computes the whole output, on the host's threads.
  virtual void run(const Frame& frame) const = 0;

  /// Computes some rows of one image, on the calling thread.
  virtual void run_rows(const Frame& frame, int64_t image, Range rows, size_t thread) const = 0;

  /// The rows of the first input that these output rows need, padding included. Every other input
  /// is read at the output's own rows.
  virtual Range input_rows(Range rows) const { return rows; }

  /// The size of the weights, which every band reads again.
  virtual int64_t weight_bytes() const { return 0; }
};

using RowWorkPointer = std::shared_ptr<const RowWork>;

}  // namespace hexrun::cpu
