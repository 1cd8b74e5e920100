// NonMaxSuppression: greedy NMS for each image and class. No backend would speed it up, so it has a
// kernel here. `common/nms.hpp` has the algorithm.
#include "common/nms.hpp"

#include <cmath>

#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using base::Table;

enum NmsInput : uint8_t { kBoxes, kScores, kMaxPerClass, kIouThreshold, kScoreThreshold };

/// Reads two opposite corners in any order or, if `centred`, a centre and a size.
base::Box read_box(const float* numbers, bool centred) {
  if (!centred) {
    return base::Box::between(numbers[0], numbers[1], numbers[2], numbers[3]);
  }
  // A box of negative size overlaps nothing, like one of no size.
  const float half_width = std::max(numbers[2], 0.0F) / 2;
  const float half_height = std::max(numbers[3], 0.0F) / 2;
  return {numbers[0] - half_width, numbers[1] - half_height, numbers[0] + half_width,
          numbers[1] + half_height};
}

template <class T>
std::optional<T> optional_scalar(sdk::Inputs inputs, NmsInput index) {
  if (!inputs.has(index) || inputs[index].size() == 0) {
    return std::nullopt;
  }
  return inputs[index].elements<const T>()[0];
}

/// Returns the indices of the scores above the threshold, from the best. Equal ones keep their
/// order.
Table<int64_t> ranked_boxes(std::span<const float> scores, std::optional<float> threshold,
                            base::Pacer& pacer) {
  Table<int64_t> ranked;
  pacer.for_each(std::ssize(scores), [&](int64_t i) {
    if (threshold ? scores[i] > *threshold : !std::isnan(scores[i])) {
      ranked.push_back(i);
    }
  });
  std::ranges::sort(ranked, [&](int64_t i, int64_t j) {
    pacer.stop_if_cancelled_before(1);
    return scores[i] != scores[j] ? scores[i] > scores[j] : i < j;
  });
  return ranked;
}

sdk::Types infer_nms(Node /*node*/, sdk::Inputs inputs) {
  const TensorView boxes = inputs[kBoxes];
  const TensorView scores = inputs[kScores];
  require(boxes.dtype == HXR_F32 && scores.dtype == HXR_F32 && scores.rank == 3 &&
              may_match(boxes.shape(), Shape{scores.dims[0], scores.dims[2], 4}),
          "the boxes and the scores must be f32[batch, boxes, 4] and f32[batch, classes, boxes], "
          "but are ",
          boxes, " and ", scores);
  return {{HXR_I64, {HXR_UNKNOWN, 3}}};
}

void run_nms(Node node, sdk::Call call) {
  const base::NmsOptions options{
      .iou_threshold = optional_scalar<float>(call.inputs(), kIouThreshold).value_or(0),
      .max_kept = optional_scalar<int64_t>(call.inputs(), kMaxPerClass).value_or(0)};
  const std::optional<float> score_threshold =
      optional_scalar<float>(call.inputs(), kScoreThreshold);
  require(options.iou_threshold >= 0 && options.iou_threshold <= 1,
          "input 'iou_threshold' must be from 0 to 1, but is ", Decimal{options.iou_threshold});
  const Dims shape = call.input(kScores).shape();
  const float* corners = call.input(kBoxes).elements<const float>().data();
  const float* scores = call.input(kScores).elements<const float>().data();
  const bool centred = node.flag("center_point_box");
  Table<int64_t> selected;
  base::Pacer pacer;
  for (int64_t image = 0; image < shape[0] && call.input(kScores).size() > 0; ++image) {
    const Table<base::Box> boxes = base::tabulate(shape[2], [&](int64_t i) {
      return read_box(corners + 4 * (image * shape[2] + i), centred);
    });
    for (int64_t label = 0; label < shape[1]; ++label, scores += shape[2]) {
      const Table<int64_t> ranked = ranked_boxes({scores, boxes.size()}, score_threshold, pacer);
      const auto candidate_at = [&](int64_t rank) {
        return base::Candidate{boxes[ranked[rank]], scores[ranked[rank]], ranked[rank]};
      };
      for (const base::Candidate& kept :
           base::greedy_nms(std::ssize(ranked), candidate_at, options)) {
        selected.insert(selected.end(), {image, label, kept.index});
      }
    }
  }
  const Shape extents{std::ssize(selected) / 3, 3};
  std::ranges::copy(selected,
                    call.allocate_output(0, {HXR_I64, extents}).elements<int64_t>().begin());
}

}  // namespace

Ops nms_ops() {
  return {{.name = "NonMaxSuppression",
           .since = 10,
           .inputs = {2, 5},
           .attributes = "center_point_box",
           .flags = HXR_OP_DATA_SIZED,
           .infer = infer_nms,
           .run = run_nms}};
}

}  // namespace hexrun::onnx
