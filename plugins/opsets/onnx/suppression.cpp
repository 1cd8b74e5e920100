// NonMaxSuppression. It ranks and compares, which no backend would speed up, so it has a kernel.
#include <cmath>

#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using base::Table;

enum Operand : uint8_t { kBoxes, kScores, kMostPerClass, kOverlapLimit, kScoreLimit };

struct Box {
  /// From two opposite corners in any order, or from a centre and a size.
  Box(const float* numbers, bool centred) {
    for (const size_t axis : {0, 1}) {
      const float first = numbers[axis];
      const float second = numbers[axis + 2];
      low[axis] = centred ? first - second / 2 : std::min(first, second);
      high[axis] = centred ? first + second / 2 : std::max(first, second);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  /// Intersection over union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (const size_t axis : {0, 1}) {
      shared *= std::max(
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    }
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

struct Limits {
  int64_t count;
  float overlap;
  std::optional<float> score;
};

template <class T>
std::optional<T> setting(sdk::Inputs inputs, Operand index) {
  if (!inputs.has(index) || inputs[index].size() == 0) {
    return std::nullopt;
  }
  return inputs[index].elements<const T>()[0];
}

/// The best first, and of equal scores the first.
Table<int64_t> select_boxes(const Table<Box>& boxes, const float* scores, const Limits& limits,
                            base::Pacer& pacer) {
  Table<int64_t> candidates;
  pacer.for_each(std::ssize(boxes), [&](int64_t i) {
    if (limits.score ? scores[i] > *limits.score : !std::isnan(scores[i])) {
      candidates.push_back(i);
    }
  });
  std::ranges::sort(candidates, [&](int64_t i, int64_t j) {
    pacer.stop_if_cancelled_before(1);
    return scores[i] != scores[j] ? scores[i] > scores[j] : i < j;
  });
  Table<int64_t> kept;
  for (const int64_t i : candidates) {
    if (std::ssize(kept) >= limits.count) {
      break;
    }
    pacer.stop_if_cancelled_before(std::ssize(kept));
    const auto covers = [&](int64_t better) {
      return boxes[better].overlap(boxes[i]) > limits.overlap;
    };
    if (std::ranges::none_of(kept, covers)) {
      kept.push_back(i);
    }
  }
  return kept;
}

sdk::Types infer_suppression(Node /*node*/, sdk::Inputs inputs) {
  const TensorView boxes = inputs[kBoxes];
  const TensorView scores = inputs[kScores];
  require(boxes.dtype == HXR_F32 && scores.dtype == HXR_F32 && scores.rank == 3 &&
              may_match(boxes.shape(), Shape{scores.dims[0], scores.dims[2], 4}),
          "its boxes ", boxes, " do not suit its scores ", scores);
  return {{HXR_I64, {HXR_UNKNOWN, 3}}};
}

void run_suppression(Node node, sdk::Call call) {
  const Limits limits{setting<int64_t>(call.inputs(), kMostPerClass).value_or(0),
                      setting<float>(call.inputs(), kOverlapLimit).value_or(0),
                      setting<float>(call.inputs(), kScoreLimit)};
  require(limits.overlap >= 0 && limits.overlap <= 1, "its iou_threshold must be from 0 to 1");
  const Dims shape = call.input(kScores).shape();
  const float* corners = call.input(kBoxes).elements<const float>().data();
  const float* scores = call.input(kScores).elements<const float>().data();
  const bool centred = node.flag("center_point_box");
  Table<int64_t> selected;
  base::Pacer pacer;
  for (int64_t image = 0; image < shape[0] && call.input(kScores).size() > 0; ++image) {
    const Table<Box> boxes = base::tabulate(
        shape[2], [&](int64_t i) { return Box(corners + 4 * (image * shape[2] + i), centred); });
    for (int64_t label = 0; label < shape[1]; ++label, scores += shape[2]) {
      for (const int64_t box : select_boxes(boxes, scores, limits, pacer)) {
        selected.insert(selected.end(), {image, label, box});
      }
    }
  }
  const Shape extents{std::ssize(selected) / 3, 3};
  std::ranges::copy(selected,
                    call.allocate_output(0, {HXR_I64, extents}).elements<int64_t>().begin());
}

}  // namespace

Ops suppression_ops() {
  return {{.name = "NonMaxSuppression",
           .since = 10,
           .inputs = {2, 5},
           .attributes = "center_point_box",
           .flags = HXR_OP_DATA_SIZED,
           .infer = infer_suppression,
           .run = run_suppression}};
}

}  // namespace hexrun::onnx
