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

/// Returns the boxes that one class keeps. NMS often stops long before its last candidate, so they
/// come from a heap, and are not all sorted. Equal scores keep their order.
Table<base::Candidate> select_boxes(std::span<const float> scores, const float* corners,
                                    bool centred, std::optional<float> threshold,
                                    const base::NmsOptions& options) {
  const Table<int64_t> passed = base::scores_above(scores, threshold);
  auto heap = base::tabulate(std::ssize(passed),
                             [&](int64_t i) { return std::pair(scores[passed[i]], -passed[i]); });
  std::ranges::make_heap(heap);
  const auto next_best = [&](int64_t /*rank*/) {
    std::ranges::pop_heap(heap);
    const auto [score, negated_index] = heap.back();
    heap.pop_back();
    return base::Candidate{read_box(corners - 4 * negated_index, centred), score, -negated_index};
  };
  return base::greedy_nms(std::ssize(passed), next_best, options);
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
  Table<Table<base::Candidate>> kept(shape[2] > 0 ? shape[0] * shape[1] : 0);
  sdk::parallel_for(std::ssize(kept), [&](int64_t list, size_t) {
    kept[list] =
        select_boxes({scores + list * shape[2], static_cast<size_t>(shape[2])},
                     corners + 4 * (list / shape[1] * shape[2]), centred, score_threshold, options);
  });
  Table<int64_t> selected;
  for (int64_t list = 0; list < std::ssize(kept); ++list) {
    for (const base::Candidate& one : kept[list]) {
      selected.insert(selected.end(), {list / shape[1], list % shape[1], one.index});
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
           .flags = HXR_OP_DATA_SIZED | HXR_OP_TUNED,
           .infer = infer_nms,
           .run = run_nms}};
}

}  // namespace hexrun::onnx
