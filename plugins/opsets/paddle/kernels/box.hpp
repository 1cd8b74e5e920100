// Boxes, and the suppression of those that overlap a better one.
//
// An `offset` of 1 counts a box's last pixel as part of it, and one of 0 takes its corners as
// points.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/kernel.hpp"

namespace hexrun::paddle {

struct Box {
  static Box at(const float* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }

  float width(float offset) const { return x2 - x1 + offset; }
  float height(float offset) const { return y2 - y1 + offset; }
  float area(float offset) const { return x2 < x1 || y2 < y1 ? 0 : width(offset) * height(offset); }

  /// Intersection over union.
  float overlap(const Box& other, float offset) const {
    if (other.x1 > x2 || other.x2 < x1 || other.y1 > y2 || other.y2 < y1) {
      return 0;
    }
    const Box common{std::max(x1, other.x1), std::max(y1, other.y1), std::min(x2, other.x2),
                     std::min(y2, other.y2)};
    const float shared = common.width(offset) * common.height(offset);
    return shared / (area(offset) + other.area(offset) - shared);
  }

  /// Moves the centre by `deltas[0..1]` of the size, and scales the size by e^`deltas[2..3]`.
  Box decoded(const std::array<float, 4>& deltas, float offset) const {
    const float x = deltas[0] * width(offset) + (x1 + width(offset) / 2);
    const float y = deltas[1] * height(offset) + (y1 + height(offset) / 2);
    const float half_width = std::exp(deltas[2]) * width(offset) / 2;
    const float half_height = std::exp(deltas[3]) * height(offset) / 2;
    return {x - half_width, y - half_height, x + half_width - offset, y + half_height - offset};
  }

  Box clipped(float right, float bottom) const {
    const auto clip = [](float value, float most) { return std::max(std::min(value, most), 0.0F); };
    return {clip(x1, right), clip(y1, bottom), clip(x2, right), clip(y2, bottom)};
  }

  void append_to(std::vector<float>& list) const { list.insert(list.end(), {x1, y1, x2, y2}); }

  float x1;
  float y1;
  float x2;
  float y2;
};

struct Candidate {
  Box box;
  float score;
  int64_t index;  ///< Whatever the operator needs to find it again.
  int64_t group = 0;
};

/// By falling score, with NaN last. Equal scores keep their order. A negative limit is none.
inline void keep_best(std::vector<Candidate>& candidates, int64_t limit) {
  std::ranges::stable_sort(candidates, is_better, &Candidate::score);
  candidates.resize(std::min<size_t>(candidates.size(), limit < 0 ? SIZE_MAX : limit));
}

struct Suppression {
  /// Each candidate meets the threshold that is in force when its turn comes.
  std::vector<Candidate> apply(std::span<const Candidate> in_order) const {
    std::vector<Candidate> kept;
    float current = threshold;
    for (const Candidate& candidate : in_order) {
      if (std::ssize(kept) == limit) {
        break;
      }
      sdk::stop_if_cancelled();
      const auto is_clear = [&](const Candidate& better) {
        return candidate.box.overlap(better.box, offset) <= current;
      };
      if (std::ranges::all_of(kept, is_clear)) {
        kept.push_back(candidate);
        current *= eta < 1 && current > 0.5F ? eta : 1;
      }
    }
    return kept;
  }

  float threshold;
  float eta;
  float offset;
  int64_t limit = -1;
};

}  // namespace hexrun::paddle
