// Reads a detector's boxes, in the original picture's coordinates.
#include "families.hpp"

namespace hexrun::vision {
namespace {

enum class Layout : uint8_t { kPaddle, kCorners, kYolo5, kYolo8 };
enum class Coordinates : uint8_t { kInput, kOriginal, kRelative };

struct Box {
  cv::Point2f first;
  cv::Point2f last;
  float score;
  float kind;

  bool overlaps(const Box& other, double most) const {
    const cv::Rect2f a(first, last);
    const cv::Rect2f b(other.first, other.last);
    const double shared = (a & b).area();
    return shared > most * (a.area() + b.area() - shared);
  }
};

Layout layout_of(Node node) {
  return node.choice<Layout>("layout", {"paddle", "corners", "yolov5", "yolov8"});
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
    require(shape.size() == 2 || (shape.size() == 3 && shape[0] == 1),
            "boxes need an output of one matrix, not ", tensor);
    fields_ = shape[shape.size() - (layout == Layout::kYolo8 ? 2 : 1)];
    count = tensor.size() / fields_;
    require(has_classes() ? fields_ > first_class() : fields_ == 6, "its layout of boxes does not ",
            "suit an output of ", tensor);
  }

  /// With a score for each class, the boxes are not suppressed yet.
  bool has_classes() const { return layout_ >= Layout::kYolo5; }

  Box operator[](int64_t index) const {
    const auto at = [&](int64_t field) {
      return values_[layout_ == Layout::kYolo8 ? field * count + index : index * fields_ + field];
    };
    if (!has_classes()) {
      return layout_ == Layout::kPaddle ? Box{{at(2), at(3)}, {at(4), at(5)}, at(1), at(0)}
                                        : Box{{at(0), at(1)}, {at(2), at(3)}, at(4), at(5)};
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

Types infer_boxes(Node /*node*/, Inputs inputs) {
  require(inputs[0].dtype == HXR_F32, "it needs f32");
  Frame::check(inputs[1]);
  return {{HXR_F32, {HXR_UNKNOWN, 6}}};
}

void boxes(Node node, Call call) {
  const Candidates candidates(call.input(0), layout_of(node));
  const double threshold = node.real("threshold");
  std::vector<Box> likely;
  Pacer pacer;
  for (int64_t index = 0; index < candidates.count; ++index) {
    pacer.stop_if_cancelled_before(call.input(0).size() / candidates.count);
    const Box box = candidates[index];
    if (box.score >= threshold && box.kind >= 0 && box.kind < 0x1p31F &&
        std::isfinite(box.first.dot(box.last))) {
      likely.push_back(box);
    }
  }
  std::ranges::stable_sort(likely, [&](const Box& a, const Box& b) {
    pacer.stop_if_cancelled_before(1);
    return a.score > b.score;
  });

  const double overlap = node.real("overlap");
  const int64_t limit = node.integer("limit");
  std::vector<Box> kept;
  for (const Box& box : likely) {
    if (std::ssize(kept) >= limit) {
      break;
    }
    sdk::stop_if_cancelled();
    const auto hides = [&](const Box& better) {
      return candidates.has_classes() && better.kind == box.kind && better.overlaps(box, overlap);
    };
    if (std::ranges::none_of(kept, hides)) {
      kept.push_back(box);
    }
  }

  const Frame frame = Frame::of(call.input(1));
  const auto unit = node.choice<Coordinates>("coordinates", {"input", "original", "relative"});
  const auto placed = [&](cv::Point2f point) {
    if (unit == Coordinates::kRelative) {
      point = {point.x * frame.current.width, point.y * frame.current.height};
    }
    return frame.within_original(unit == Coordinates::kOriginal ? point : frame.to_original(point));
  };
  std::vector<float> rows;
  for (const Box& box : kept) {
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
