// Reads a model's output that covers its input pixel by pixel, for `mask` and `regions`.
#pragma once

#include "families.hpp"

namespace hexrun::vision {

/// The planes of [1, planes, height, width]. [1, height, width] is one.
inline std::vector<cv::Mat> planes_of(const TensorView& map) {
  require((map.rank == 3 || map.rank == 4) && map.dims[0] == 1 && map.size() > 0,
          "the model's output must be [1, classes, height, width], but is ", map);
  const Shape size = picture_type(map.dims[map.rank - 2], map.dims[map.rank - 1]).shape;
  std::vector<cv::Mat> planes;
  for (int64_t first = 0; first < map.size(); first += size[0] * size[1]) {
    planes.emplace_back(size[0], size[1], CV_32F, &map.elements<float>()[first]);
  }
  return planes;
}

inline void check_map_operands(Inputs inputs) {
  require(inputs[0].dtype == HXR_F32, "the model's output must be f32, but is ", inputs[0]);
  Frame::check(inputs[1]);
}

/// The frame of a map that may be finer or coarser than the model's input.
inline Frame frame_of_map(const TensorView& given, const cv::Mat& map) {
  Frame frame = Frame::of(given);
  const cv::Point2f ratio(map.cols / frame.current.width, map.rows / frame.current.height);
  frame.scale = {frame.scale.x * ratio.x, frame.scale.y * ratio.y};
  frame.offset = {frame.offset.x * ratio.x, frame.offset.y * ratio.y};
  return frame;
}

}  // namespace hexrun::vision
