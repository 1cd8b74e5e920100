// `boxes`: a detector's post-processing. It decodes the candidates, filters them by score, runs
// class-aware NMS where the model has not, and maps the boxes back to the original picture.
#include "common/nms.hpp"
#include "families.hpp"

namespace hexrun::vision {
namespace {

enum class Layout : uint8_t { kPaddle, kCorners, kYolo5, kYolo8 };
enum class Coordinates : uint8_t { kInput, kOriginal, kRelative };

struct Detection {
  cv::Point2f first;  ///< The top left corner.
  cv::Point2f last;   ///< The bottom right corner.
  float score;
  float kind;  ///< The class.
};

Layout layout_of(Node node) {
  return node.choice<Layout>("layout", {"paddle", "corners", "yolov5", "yolov8"});
}

/// Says which output each layout needs, for messages.
std::string_view needs_of(Layout layout) {
  constexpr std::array<std::string_view, 4> kNeeds{
      "layout 'paddle' needs [boxes, 6]", "layout 'corners' needs [boxes, 6]",
      "layout 'yolov5' needs [batch, boxes, 5 + classes]",
      "layout 'yolov8' needs [batch, 4 + classes, boxes]"};
  return kNeeds[static_cast<size_t>(layout)];
}

/// A candidate's fields, whichever axis they lie along.
class Candidates {
 public:
  Candidates(const TensorView& tensor, Layout layout)
      : values_(tensor.elements<const float>()), layout_(layout) {
    const Dims shape = tensor.shape();
    if (tensor.size() <= 1) {
      return;  // Older Paddle detectors give a lone -1 for no boxes.
    }
    require(shape.size() == 2 || (shape.size() == 3 && shape[0] == 1), needs_of(layout),
            " for one picture, but the output is ", tensor);
    fields_ = shape[shape.size() - (layout == Layout::kYolo8 ? 2 : 1)];
    count = tensor.size() / fields_;
    require(has_classes() ? fields_ > first_class() : fields_ == 6, needs_of(layout),
            ", but the output is ", tensor);
  }

  /// Whether each box has a score for every class. Such outputs have not been through NMS yet.
  bool has_classes() const { return layout_ >= Layout::kYolo5; }

  Detection operator[](int64_t index) const {
    const auto at = [&](int64_t field) {
      return values_[layout_ == Layout::kYolo8 ? field * count + index : index * fields_ + field];
    };
    if (!has_classes()) {
      return layout_ == Layout::kPaddle ? Detection{{at(2), at(3)}, {at(4), at(5)}, at(1), at(0)}
                                        : Detection{{at(0), at(1)}, {at(2), at(3)}, at(4), at(5)};
    }
    int64_t best = first_class();
    for (int64_t field = best; field < fields_; ++field) {
      best = at(field) > at(best) ? field : best;
    }
    const cv::Point2f centre(at(0), at(1));
    const cv::Point2f half(at(2) / 2, at(3) / 2);
    return {centre - half, centre + half, at(best) * (layout_ == Layout::kYolo5 ? at(4) : 1),
            static_cast<float>(best - first_class())};
  }

  int64_t count = 0;

 private:
  int64_t first_class() const { return layout_ == Layout::kYolo5 ? 5 : 4; }

  std::span<const float> values_;
  Layout layout_;
  int64_t fields_ = 0;
};

/// Returns the best `limit` of the detections, which are sorted by score, after NMS if that is
/// needed.
std::vector<Detection> select_detections(Node node, std::span<const Detection> sorted,
                                         bool needs_nms) {
  const base::NmsOptions options{.iou_threshold = static_cast<float>(node.real("overlap")),
                                 .max_kept = node.integer("limit"),
                                 .per_group = true};
  if (!needs_nms) {
    return {sorted.begin(),
            sorted.begin() + std::clamp<int64_t>(options.max_kept, 0, std::ssize(sorted))};
  }
  const auto candidate_at = [&](int64_t rank) {
    const auto& [first, last, score, kind] = sorted[rank];
    return base::Candidate{base::Box::between(first.x, first.y, last.x, last.y), score, rank,
                           static_cast<int64_t>(kind)};
  };
  std::vector<Detection> kept;
  for (const base::Candidate& candidate :
       base::greedy_nms(std::ssize(sorted), candidate_at, options)) {
    kept.push_back(sorted[candidate.index]);
  }
  return kept;
}

Types infer_boxes(Node /*node*/, Inputs inputs) {
  require(inputs[0].dtype == HXR_F32, "the model's output must be f32, but is ", inputs[0]);
  Frame::check(inputs[1]);
  return {{HXR_F32, {HXR_UNKNOWN, 6}}};
}

void boxes(Node node, Call call) {
  const Candidates candidates(call.input(0), layout_of(node));
  const double threshold = node.real("threshold");
  std::vector<Detection> likely;
  Pacer pacer;
  for (int64_t index = 0; index < candidates.count; ++index) {
    pacer.stop_if_cancelled_before(call.input(0).size() / candidates.count);
    const Detection box = candidates[index];
    if (box.score >= threshold && box.kind >= 0 && box.kind < 0x1p31F &&
        std::isfinite(box.first.dot(box.last))) {
      likely.push_back(box);
    }
  }
  std::ranges::stable_sort(likely, [&](const Detection& a, const Detection& b) {
    pacer.stop_if_cancelled_before(1);
    return a.score > b.score;
  });

  const std::vector<Detection> kept = select_detections(node, likely, candidates.has_classes());

  const Frame frame = Frame::of(call.input(1));
  const auto unit = node.choice<Coordinates>("coordinates", {"input", "original", "relative"});
  const auto placed = [&](cv::Point2f point) {
    if (unit == Coordinates::kRelative) {
      point = {point.x * frame.current.width, point.y * frame.current.height};
    }
    return frame.within_original(unit == Coordinates::kOriginal ? point : frame.to_original(point));
  };
  std::vector<float> rows;
  for (const Detection& box : kept) {
    const cv::Point2f first = placed(box.first);
    const cv::Point2f last = placed(box.last);
    rows.insert(rows.end(), {first.x, first.y, last.x, last.y, box.score, box.kind});
  }
  give(call, 0, {std::ssize(kept), 6}, rows);
}

}  // namespace

Ops box_ops() {
  return {{.name = "boxes",
           .inputs = 2,
           .attributes = "layout coordinates threshold overlap limit",
           .flags = HXR_OP_DATA_SIZED,
           .infer = infer_boxes,
           .run = boxes}};
}

}  // namespace hexrun::vision
