// Turns views into addresses, for one run.
#pragma once

#include "cpu/kernels.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::cpu {

using sdk::Axes;
using sdk::channels_last;
using sdk::Order;
using sdk::row_major;
using sdk::View;

/// The buffers' addresses in one run.
class Frame {
 public:
  /// `scratch` has a row for each worker.
  Frame(std::span<std::byte* const> buffers, Rows scratch) : buffers_(buffers), scratch_(scratch) {}

  std::span<std::byte* const> buffers() const { return buffers_; }
  Frame with_buffers(std::span<std::byte* const> others) const { return {others, scratch_}; }

  template <class T>
  T* as(const View& view) const {
    return reinterpret_cast<T*>(buffers_[view.buffer]) + view.offset;
  }
  float* operator[](const View& view) const { return as<float>(view); }
  std::byte* bytes(const View& view, int64_t element_size) const {
    return buffers_[view.buffer] + view.offset * element_size;
  }

  /// The floats that `Planner::need_scratch` asked for. They last until the step ends.
  float* scratch(size_t worker) const {
    return scratch_.data + static_cast<int64_t>(worker) * scratch_.stride;
  }

 private:
  std::span<std::byte* const> buffers_;
  Rows scratch_;
};

}  // namespace hexrun::cpu
