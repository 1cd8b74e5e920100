// Steps that run band by band, of which only the last one's output is ever whole.
//
// Each worker has a window onto each tensor inside the chain. A step finds a window's rows at their
// usual offsets, because the worker's frame shifts that buffer's address.
#pragma once

#include "cpu/plan/plan.hpp"

namespace hexrun::cpu {

class Chain {
 public:
  /// Nothing, unless the tensors between the steps are images that lie row by row. No other step
  /// may use them.
  static std::optional<Chain> of(std::span<const Step> steps, std::span<const Buffer> buffers);

  int64_t height() const { return height_; }
  int64_t images() const { return images_; }
  bool holds(size_t buffer) const;

  /// Of all the tensors inside, for one image.
  int64_t inner_bytes() const;

  /// The size of a worker's windows for bands of this many rows, in the middle of the image.
  int64_t window_bytes(int64_t rows) const;

  /// The most rows that a step does twice where two workers meet, as a share of its image.
  double overlap() const;

  /// Cuts each image into bands, and returns the bytes that each worker needs.
  int64_t cut(int64_t bands);

  /// `windows` is the buffer that holds those bytes.
  void run(const Frame& frame, size_t windows) const;

 private:
  static constexpr size_t kOutside = SIZE_MAX;

  struct Window {
    size_t buffer;
    int64_t height;
    int64_t row_bytes;
    int64_t offset = 0;  ///< In a worker's memory.
  };

  struct Link {
    RowPassPointer pass;
    std::vector<size_t> inputs;  ///< Windows, or kOutside.
    size_t output;
  };

  /// For one band: the rows that each link has to make, and that each window has to hold.
  struct Rows {
    std::vector<Range> made;
    std::vector<Range> held;
  };

  struct Worker {
    int64_t next_task = -1;  ///< The one that can use what its windows hold.
    Rows before;
    Rows now;
    std::vector<std::byte*> addresses;
  };

  size_t window_of(size_t buffer) const;
  void find_rows(Range band, std::span<const Range> made_before, Rows& rows) const;
  Rows fresh_rows(Range band) const;
  void run_band(const Frame& frame, std::byte* memory, int64_t task, size_t worker) const;

  std::vector<Window> windows_;
  std::vector<Link> links_;
  int64_t images_ = 0;
  int64_t height_ = 0;
  int64_t bands_ = 1;
  int64_t worker_bytes_ = 0;
  mutable std::vector<Worker> workers_;
};

}  // namespace hexrun::cpu
