// Resizes a picture to the pixels that Pillow or OpenCV gives.
#pragma once

#include "families.hpp"

namespace hexrun::vision {

/// OpenCV's come first, in the order of its codes. Pillow's widen as the picture shrinks.
enum class Filter : uint8_t {
  kNearest,
  kLinear,
  kCubic,
  kArea,
  kLanczos,
  kPillowNearest,
  kPillowBox,
  kPillowBilinear,
  kPillowHamming,
  kPillowBicubic,
  kPillowLanczos,
};

struct Resizing {
  cv::Size size;  ///< Of the whole result, which may be far larger than a picture can be.
  Filter filter;
  double exact_scale = 0;  ///< If it is not 0, it spaces the samples, and `size` is its rounding.
};

/// Computes only the part of the result that starts at `corner` and has the size of `to`.
void resample(const cv::Mat& from, const Resizing& resizing, cv::Point corner, cv::Mat to);

}  // namespace hexrun::vision
