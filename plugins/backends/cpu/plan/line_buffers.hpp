// Runs a chain of steps band by band, for depth-first tiling. See `depth_first.hpp`.
//
// Each thread has a line buffer for each tensor inside the chain, which holds the few rows that the
// current band needs. A step knows nothing of this: the thread's frame shifts the tensor's address,
// so that the step finds those rows at their usual offsets.
//
// A window reads a halo of rows beyond its band. If a thread's next band lies just below its last,
// the halo moves to the top of the line buffer. Otherwise the halo is computed again.
#pragma once

#include "cpu/plan/plan.hpp"

namespace hexrun::cpu {

class LineBufferedChain {
 public:
  /// Returns nothing unless the tensors between the steps are images that lie row by row. The
  /// caller has checked that no other step uses them.
  static std::optional<LineBufferedChain> of(std::span<const Step> steps,
                                             std::span<const Buffer> buffers);

  /// The height of the last step's output, and the number of its images.
  int64_t height() const { return height_; }
  int64_t images() const { return images_; }

  bool is_line_buffered(size_t buffer) const { return line_buffer_of(buffer) != kWhole; }

  /// The size that the tensors inside the chain would have if they were whole, for one image.
  int64_t inner_bytes() const;

  /// The size of a thread's line buffers for a band of this many rows, in the middle of the image.
  int64_t line_buffer_bytes(int64_t rows) const;

  /// The most rows that a step computes twice where two threads meet, as a share of its image.
  double recomputed_share() const;

  /// Cuts each image into that many bands, and returns the bytes that each thread needs.
  int64_t cut_into_bands(int64_t bands);

  /// `storage` has those bytes for each thread.
  void run(const Frame& frame, std::byte* storage) const;

 private:
  /// Stands in for the line buffer of a tensor that has none.
  static constexpr size_t kWhole = SIZE_MAX;

  struct LineBuffer {
    size_t buffer;
    int64_t height;  ///< The height of the whole tensor.
    int64_t row_bytes;
    int64_t offset = 0;  ///< The place in a thread's storage.
  };

  /// A step, with the line buffers that it reads and writes.
  struct Layer {
    RowWorkPointer work;
    std::vector<size_t> inputs;
    size_t output;
  };

  /// For one band, the rows that each layer has to make, and that each line buffer has to hold.
  struct BandRows {
    std::vector<Range> made;
    std::vector<Range> held;
  };

  struct ThreadState {
    int64_t next_task = -1;  ///< The task that can reuse the halos in this thread's line buffers.
    BandRows previous;
    BandRows current;
    std::vector<Pointer> addresses;
  };

  size_t line_buffer_of(size_t buffer) const;
  void find_rows(Range band, std::span<const Range> made_before, BandRows& rows) const;
  BandRows rows_from_scratch(Range band) const;
  void run_band(const Frame& frame, std::byte* storage, int64_t task, size_t thread) const;

  std::vector<LineBuffer> line_buffers_;
  std::vector<Layer> layers_;
  int64_t images_ = 0;
  int64_t height_ = 0;
  int64_t bands_ = 1;
  int64_t thread_bytes_ = 0;
  mutable std::vector<ThreadState> threads_;
};

}  // namespace hexrun::cpu
