// Places buffers in one block of scratch memory, so that those alive together do not overlap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <vector>

namespace hexrun::sdk {

class ArenaPlanner {
 public:
  static constexpr size_t kAlignment = 64;

  /// Returns the buffer's handle. A buffer that is never used takes no room.
  size_t add(size_t bytes) {
    buffers_.push_back({.bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment});
    return buffers_.size() - 1;
  }

  /// A buffer lives from the first step that uses it to the last.
  void use(size_t handle, size_t step) {
    Buffer& buffer = buffers_[handle];
    buffer.first = std::min(buffer.first, step);
    buffer.last = std::max(buffer.last, step);
  }

  /// Gives each buffer, the largest first, the lowest gap that fits. Returns the block's size.
  size_t plan() {
    std::vector<size_t> by_size(buffers_.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater(), [&](size_t i) { return buffers_[i].bytes; });

    std::vector<const Buffer*> by_offset;
    size_t total = 0;
    for (const size_t handle : by_size) {
      Buffer& buffer = buffers_[handle];
      if (buffer.first > buffer.last) {
        continue;
      }
      buffer.offset = lowest_gap(buffer, by_offset);
      by_offset.insert(std::ranges::upper_bound(by_offset, buffer.offset, {}, &Buffer::offset),
                       &buffer);
      total = std::max(total, buffer.offset + buffer.bytes);
    }
    return total;
  }

  size_t offset(size_t handle) const { return buffers_[handle].offset; }

 private:
  struct Buffer {
    size_t bytes = 0;
    size_t first = std::numeric_limits<size_t>::max();
    size_t last = 0;
    size_t offset = 0;
  };

  static size_t lowest_gap(const Buffer& buffer, const std::vector<const Buffer*>& by_offset) {
    size_t offset = 0;
    for (const Buffer* other : by_offset) {
      if (other->offset >= offset + buffer.bytes) {
        break;
      }
      if (other->first <= buffer.last && buffer.first <= other->last) {
        offset = std::max(offset, other->offset + other->bytes);
      }
    }
    return offset;
  }

  std::vector<Buffer> buffers_;
};

}  // namespace hexrun::sdk
