// `mask`: a segmentation model's post-processing, which gives each pixel of the original picture a
// class.
#include <opencv2/imgproc.hpp>

#include "output_map.hpp"

namespace hexrun::vision {
namespace {

Types infer_mask(Node /*node*/, Inputs inputs) {
  check_map_operands(inputs);
  return {{HXR_I32, {HXR_UNKNOWN, HXR_UNKNOWN}}};
}

/// Writes the class of each cell in some rows.
void classify(Node node, std::span<const cv::Mat> planes, cv::Range rows, cv::Mat classes) {
  const cv::Mat first = planes[0].rowRange(rows);
  classes = 0;
  if (node.flag("holds_classes")) {
    first.convertTo(classes, CV_32S);
  } else if (planes.size() == 1) {
    classes.setTo(1, first > node.real("threshold"));
  } else {
    cv::Mat best = first.clone();
    for (size_t index = 1; index < planes.size(); ++index) {
      sdk::stop_if_cancelled();
      classes.setTo(static_cast<double>(index), planes[index].rowRange(rows) > best);
      best = cv::max(best, planes[index].rowRange(rows));
    }
  }
}

/// Each pixel of the original takes the nearest cell's class, or -1 if it was cropped away.
void mask(Node node, Call call) {
  const std::vector<cv::Mat> planes = planes_of(call.input(0));
  const Scratch cells(planes[0].size(), CV_32S);
  const cv::Mat& classes = cells.mat;
  for_each_band(classes.size(),
                [&](cv::Range rows) { classify(node, planes, rows, classes.rowRange(rows)); });
  const Frame frame = frame_of_map(call.input(1), classes);
  const Shape shape = picture_type(frame.original.height, frame.original.width).shape;
  auto next = call.allocate_output(0, {HXR_I32, Dims(shape).first(2)}).elements<int32_t>().begin();
  const cv::Rect2f seen({}, cv::Size2f(classes.size()));
  Pacer pacer;
  for (int64_t y = 0; y < shape[0]; ++y) {
    pacer.stop_if_cancelled_before(shape[1]);
    for (int64_t x = 0; x < shape[1]; ++x) {
      const cv::Point2f at((x + 0.5F) * frame.scale.x + frame.offset.x,
                           (y + 0.5F) * frame.scale.y + frame.offset.y);
      *next++ = seen.contains(at) ? classes.at<int32_t>(cvFloor(at.y), cvFloor(at.x)) : -1;
    }
  }
}

}  // namespace

Ops mask_ops() {
  return {
      {.name = "mask",
       .inputs = 2,
       .attributes = "threshold holds_classes",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_mask,
       .run = mask},
  };
}

}  // namespace hexrun::vision
