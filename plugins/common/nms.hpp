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
#include <array>
#include <cmath>
#include <optional>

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

/// Returns the indices of the scores above the threshold or, with none, of those that are not NaN.
/// Most scores fail, so they are first tested a block at a time.
inline Table<int64_t> scores_above(std::span<const float> scores, std::optional<float> threshold) {
  constexpr int64_t kBlock = 16;
  const float least = threshold ? std::nextafter(*threshold, INFINITY) : -INFINITY;
  Table<int64_t> passed;
  if (threshold == INFINITY) {
    return passed;
  }
  Pacer().for_each_stretch(std::ssize(scores), [&](int64_t first, int64_t end) {
    for (; first < end; first += kBlock) {
      const int64_t count = std::min(kBlock, end - first);
      int32_t any = count < kBlock ? 1 : 0;
      if (count == kBlock) {
        for (int64_t i = 0; i < kBlock; ++i) {
          any |= scores[first + i] >= least ? 1 : 0;
        }
      }
      std::array<int64_t, kBlock> found;
      auto* next = found.begin();
      for (int64_t i = first; any != 0 && i < first + count; ++i) {
        *next = i;
        next += scores[i] >= least ? 1 : 0;
      }
      std::copy(found.begin(), next, std::back_inserter(passed));
    }
  });
  return passed;
}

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

/// The boxes that are kept, in blocks that a candidate is compared with all at once.
class KeptBoxes {
 public:
  explicit KeptBoxes(const NmsOptions& options) : options_(options) {}

  void add(const Candidate& kept) {
    if (count_ % kBlock == 0) {
      blocks_.emplace_back();
    }
    Block& block = blocks_.back();
    const size_t i = count_++ % kBlock;
    block.x1[i] = kept.box.x1;
    block.y1[i] = kept.box.y1;
    block.x2[i] = kept.box.x2;
    block.y2[i] = kept.box.y2;
    block.area[i] = kept.box.area(options_.pixel_offset);
    block.group[i] = group_of(kept);
  }

  /// This computes `iou` with no branch, so that the compiler vectorises it.
  bool suppress(const Candidate& candidate, float threshold) const {
    const Box a = candidate.box;
    const float offset = options_.pixel_offset;
    const float area = a.area(offset);
    const int32_t group = group_of(candidate);
    const int32_t nan_suppresses = options_.nan_suppresses ? 1 : 0;
    const int32_t apart_suppresses = (0 > threshold) | (nan_suppresses & !(0 <= threshold));
    return std::ranges::any_of(blocks_, [&](const Block& b) {
      int32_t found = 0;
      for (size_t i = 0; i < kBlock; ++i) {
        const int32_t is_apart =
            (b.x1[i] > a.x2) | (b.x2[i] < a.x1) | (b.y1[i] > a.y2) | (b.y2[i] < a.y1);
        const float width = lesser(a.x2, b.x2[i]) - greater(a.x1, b.x1[i]) + offset;
        const float height = lesser(a.y2, b.y2[i]) - greater(a.y1, b.y1[i]) + offset;
        const float overlap = width * height / (area + b.area[i] - width * height);
        const int32_t is_over = (overlap > threshold) | (nan_suppresses & !(overlap <= threshold));
        found |= (b.group[i] == group) & ((is_apart & apart_suppresses) | (~is_apart & is_over));
      }
      return found != 0;
    });
  }

 private:
  static constexpr size_t kBlock = 16;

  /// A place that holds no box has the group 0, which no candidate has.
  struct Block {
    std::array<float, kBlock> x1, y1, x2, y2, area;
    std::array<int32_t, kBlock> group;
  };

  // `std::min` and `std::max` choose between references, which the compiler does not vectorise.
  static float lesser(float a, float b) { return b < a ? b : a; }
  static float greater(float a, float b) { return a < b ? b : a; }

  int32_t group_of(const Candidate& candidate) const {
    return options_.per_group ? static_cast<int32_t>(candidate.group * 2 + 1) : 1;
  }

  NmsOptions options_;
  Table<Block> blocks_;
  size_t count_ = 0;
};

/// Returns the candidates that are kept, in order. `candidate_at(rank)` gives those with the best
/// scores first, for each rank below `count` in turn. Throws if the run is cancelled.
template <class CandidateAt>
Table<Candidate> greedy_nms(int64_t count, const CandidateAt& candidate_at,
                            const NmsOptions& options) {
  Table<Candidate> kept;
  KeptBoxes boxes(options);
  float threshold = options.iou_threshold;
  Pacer pacer;
  for (int64_t rank = 0; rank < count && std::ssize(kept) < options.max_kept; ++rank) {
    pacer.stop_if_cancelled_before(1 + std::ssize(kept));
    const Candidate candidate = candidate_at(rank);
    if (!boxes.suppress(candidate, threshold)) {
      kept.push_back(candidate);
      boxes.add(candidate);
      threshold *= options.eta < 1 && threshold > 0.5F ? options.eta : 1;
    }
  }
  return kept;
}

}  // namespace hexrun::base
