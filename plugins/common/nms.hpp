// Intersection over union (IoU) and greedy non-maximum suppression (NMS), for every op set.
//
//   IoU(a, b) = area(a ∩ b) / (area(a) + area(b) - area(a ∩ b))
//
//   for each candidate, from the best score to the worst:
//     keep it, unless IoU(candidate, k) > threshold for some box k that is already kept
//
// This is the NMS of R-CNN (Girshick and others, 2014). It takes O(candidates × kept) time.
#pragma once

#include <algorithm>

#include "common/table.hpp"

namespace hexrun::base {

/// An axis-aligned box. Its functions take a pixel offset: 1 counts the last pixel as part of the
/// box, so that the width is x2 - x1 + 1, and 0 takes the corners as points.
struct Box {
  /// Reads x1, y1, x2 and y2.
  static Box at(const float* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }

  /// Takes any two opposite corners.
  static Box between(float xa, float ya, float xb, float yb) {
    return {std::min(xa, xb), std::min(ya, yb), std::max(xa, xb), std::max(ya, yb)};
  }

  float width(float offset) const { return x2 - x1 + offset; }
  float height(float offset) const { return y2 - y1 + offset; }

  /// A box whose corners are in the wrong order has no area.
  float area(float offset) const { return x2 < x1 || y2 < y1 ? 0 : width(offset) * height(offset); }

  float x1;
  float y1;
  float x2;
  float y2;
};

/// Is NaN for two boxes that touch and have no area.
inline float iou(const Box& a, const Box& b, float offset) {
  if (b.x1 > a.x2 || b.x2 < a.x1 || b.y1 > a.y2 || b.y2 < a.y1) {
    return 0;
  }
  const Box common{std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2),
                   std::min(a.y2, b.y2)};
  const float intersection = common.width(offset) * common.height(offset);
  return intersection / (a.area(offset) + b.area(offset) - intersection);
}

struct Candidate {
  Box box;
  float score;
  int64_t index;      ///< Whatever the operator needs to find the box again.
  int64_t group = 0;  ///< Usually the class.
};

struct NmsOptions {
  float iou_threshold;

  /// Below 1, this makes the NMS adaptive: each box that is kept multiplies the threshold by `eta`,
  /// for as long as the threshold is above 0.5.
  float eta = 1;

  float pixel_offset = 0;
  int64_t max_kept = INT64_MAX;

  /// Whether a box suppresses only those of its own group, which is class-aware NMS.
  bool per_group = false;

  /// Paddle drops a box whose IoU is NaN, and ONNX keeps it.
  bool nan_suppresses = false;
};

/// Returns the candidates that are kept, in order. `candidate_at(rank)` gives those with the best
/// scores first, for each rank below `count`. Throws if the run is cancelled.
template <class CandidateAt>
Table<Candidate> greedy_nms(int64_t count, const CandidateAt& candidate_at,
                            const NmsOptions& options) {
  Table<Candidate> kept;
  float threshold = options.iou_threshold;
  Pacer pacer;
  for (int64_t rank = 0; rank < count && std::ssize(kept) < options.max_kept; ++rank) {
    pacer.stop_if_cancelled_before(1 + std::ssize(kept));
    const Candidate candidate = candidate_at(rank);
    const auto suppresses = [&](const Candidate& better) {
      if (options.per_group && better.group != candidate.group) {
        return false;
      }
      const float overlap = iou(candidate.box, better.box, options.pixel_offset);
      return options.nan_suppresses ? !(overlap <= threshold) : overlap > threshold;
    };
    if (std::ranges::none_of(kept, suppresses)) {
      kept.push_back(candidate);
      threshold *= options.eta < 1 && threshold > 0.5F ? options.eta : 1;
    }
  }
  return kept;
}

}  // namespace hexrun::base
