// Places buffers in one block of scratch memory, so that those alive together do not overlap.
//
// The method is "greedy by size" (Pisarchyk and Lee, "Efficient Memory Management for Deep Neural
// Net Inference", 2020), with first fit in place of their best fit:
//
//   for each buffer, from the largest to the smallest:
//     offset = the lowest at which it overlaps no placed buffer whose lifetime meets its own
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "hexrun/sdk/cache_line.hpp"

namespace hexrun::sdk {

class ArenaPlanner {
 public:
  static constexpr size_t kAlignment = kCacheLineBytes;

  /// Returns the buffer's handle. A buffer that is never used takes no room.
  size_t add(size_t bytes) {
    buffers_.push_back({.bytes = (bytes + kAlignment - 1) / kAlignment * kAlignment});
    return buffers_.size() - 1;
  }

  /// A buffer lives from the first step that uses it to the last. Steps may be any numbers.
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

    Timeline timeline(buffers_);
    size_t total = 0;
    for (const size_t handle : by_size) {
      Buffer& buffer = buffers_[handle];
      if (buffer.first > buffer.last || buffer.bytes == 0) {
        continue;
      }
      buffer.offset = timeline.place(buffer);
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

  /// Ranges of offsets, in order. Those that touch are one.
  class Spans {
   public:
    void add(size_t begin, size_t end) {
      const auto first = std::ranges::lower_bound(spans_, begin, {}, &Span::end);
      const auto after = std::ranges::upper_bound(spans_, end, {}, &Span::begin);
      const Span joined{first != after ? std::min(begin, first->begin) : begin,
                        first != after ? std::max(end, after[-1].end) : end};
      spans_.insert(spans_.erase(first, after), joined);
    }

    size_t first_gap(size_t offset, size_t bytes) const {
      auto next = std::ranges::upper_bound(spans_, offset, {}, &Span::end);
      for (; next != spans_.end() && next->begin < offset + bytes; ++next) {
        offset = next->end;
      }
      return offset;
    }

   private:
    struct Span {
      size_t begin;
      size_t end;
    };

    std::vector<Span> spans_;
  };

  /// What is taken, in a binary tree of periods. A buffer meets a few periods in place of all the
  /// other buffers, so the time to plan grows almost linearly, for deep graphs and for wide ones.
  class Timeline {
   public:
    explicit Timeline(const std::vector<Buffer>& buffers) : starts_(buffers.size()) {
      std::ranges::transform(buffers, starts_.begin(), &Buffer::first);
      std::ranges::sort(starts_);
      starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
      periods_.resize(2 * std::bit_ceil(starts_.size()));
    }

    size_t place(const Buffer& buffer) {
      met_.clear();
      meet(buffer, 1, 0, starts_.size());
      size_t offset = 0;
      for (size_t before = SIZE_MAX; offset != before;) {
        before = offset;
        for (const auto& [period, is_covered] : met_) {
          offset =
              (is_covered ? period->at_times : period->throughout).first_gap(offset, buffer.bytes);
        }
      }
      for (const auto& [period, is_covered] : met_) {
        period->at_times.add(offset, offset + buffer.bytes);
        if (is_covered) {
          period->throughout.add(offset, offset + buffer.bytes);
        }
      }
      return offset;
    }

   private:
    /// Both leave out the buffers that live throughout a longer period around it.
    struct Period {
      Spans throughout;
      Spans at_times;
    };

    void meet(const Buffer& buffer, size_t index, size_t begin, size_t end) {
      if (buffer.last < starts_[begin] || starts_[end - 1] < buffer.first) {
        return;
      }
      const bool is_covered = buffer.first <= starts_[begin] && starts_[end - 1] <= buffer.last;
      met_.emplace_back(&periods_[index], is_covered);
      if (!is_covered) {
        meet(buffer, 2 * index, begin, std::midpoint(begin, end));
        meet(buffer, 2 * index + 1, std::midpoint(begin, end), end);
      }
    }

    /// The steps at which buffers start, in order. Two that live together share one of these.
    std::vector<size_t> starts_;
    std::vector<Period> periods_;
    std::vector<std::pair<Period*, bool>> met_;
  };

  std::vector<Buffer> buffers_;
};

}  // namespace hexrun::sdk
