// Box arithmetic that Paddle's detection operators share, and their form of NMS. `common/nms.hpp`
// has the box itself, IoU and the NMS algorithm.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include "common/nms.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {

using base::Box;
using base::Candidate;

/// Applies regression deltas to an anchor, as in R-CNN (Girshick and others, 2014):
///
///   centre += (dx, dy) × size      size ×= (e^dw, e^dh)
inline Box decode_box(const Box& anchor, const std::array<float, 4>& deltas, float offset) {
  const float width = anchor.width(offset);
  const float height = anchor.height(offset);
  const float x = deltas[0] * width + (anchor.x1 + width / 2);
  const float y = deltas[1] * height + (anchor.y1 + height / 2);
  const float half_width = std::exp(deltas[2]) * width / 2;
  const float half_height = std::exp(deltas[3]) * height / 2;
  return {x - half_width, y - half_height, x + half_width - offset, y + half_height - offset};
}

/// Moves each corner into [0, `right`] × [0, `bottom`].
inline Box clip_box(const Box& box, float right, float bottom) {
  const auto clip = [](float value, float most) { return std::max(std::min(value, most), 0.0F); };
  return {clip(box.x1, right), clip(box.y1, bottom), clip(box.x2, right), clip(box.y2, bottom)};
}

inline void append_box(std::vector<float>& list, const Box& box) {
  list.insert(list.end(), {box.x1, box.y1, box.x2, box.y2});
}

/// Returns the worst of the `count` best scores, by quickselect. There must be that many.
float cut_score(const auto& scores, int64_t count) {
  std::vector<float> copies(scores.begin(), scores.end());
  std::ranges::nth_element(copies, copies.begin() + (count - 1),
                           [](float a, float b) { return greater_with_nan_last(a, b); });
  return copies[count - 1];
}

/// Sorts by falling score, with NaN last and ties in order, and keeps the first `limit`, or all if
/// that is negative.
inline void keep_best(std::vector<Candidate>& candidates, int64_t limit) {
  if (limit > 0 && limit < std::ssize(candidates)) {
    const float cut = cut_score(candidates | std::views::transform(&Candidate::score), limit);
    std::erase_if(candidates,
                  [&](const Candidate& one) { return greater_with_nan_last(cut, one.score); });
  }
  std::ranges::stable_sort(candidates, greater_with_nan_last, &Candidate::score);
  candidates.resize(std::min<size_t>(candidates.size(), limit < 0 ? SIZE_MAX : limit));
}

/// Runs greedy NMS on candidates that are sorted by score. As in Paddle, an IoU of NaN suppresses.
inline std::vector<Candidate> nms(std::span<const Candidate> sorted, base::NmsOptions options) {
  options.nan_suppresses = true;
  const base::Table<Candidate> kept = base::greedy_nms(
      std::ssize(sorted), [&](int64_t rank) { return sorted[rank]; }, options);
  return {kept.begin(), kept.end()};
}

}  // namespace hexrun::paddle
