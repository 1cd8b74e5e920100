// The `vision` op set: the pre- and post-processing around a model that takes pictures.
// `docs/reference/operators.md` lists its operands.
#pragma once

#include <opencv2/core.hpp>

#include "hexrun/limits.hpp"
#include "hexrun/sdk/op_set.hpp"
#include "run_limits.hpp"

namespace hexrun::vision {

using sdk::Call;
using sdk::Inputs;
using sdk::Node;
using sdk::Ops;
using sdk::Type;
using sdk::Types;

Ops box_ops();
Ops class_ops();
Ops ctc_ops();
Ops decode_and_encode_ops();
Ops drawing_ops();
Ops mask_ops();
Ops normalize_ops();
Ops resize_and_crop_ops();
Ops text_regions_ops();

/// A picture is u8[height, width, 3]: red, green and blue. Throws if a known side is out of range.
inline Type picture_type(int64_t height = HXR_UNKNOWN, int64_t width = HXR_UNKNOWN) {
  const auto fits = [](int64_t side) {
    return !is_known(side) || (side > 0 && side <= kMaxPictureSide);
  };
  require(fits(height) && fits(width), "a picture of ", height, "x", width,
          " is out of range: a side has from 1 to ", kMaxPictureSide, " pixels");
  return {HXR_U8, {height, width, 3}};
}

/// Throws if a side is out of range.
inline cv::Size size_of(int64_t height, int64_t width) {
  picture_type(height, width);
  return {static_cast<int>(width), static_cast<int>(height)};
}

inline void require_type(const TensorView& tensor, hxr_dtype dtype, const Shape& shape,
                         const char* what) {
  require(tensor.dtype == dtype && may_match(tensor.shape(), shape), what, " must be ",
          TensorView(dtype, shape), ", but is ", tensor);
}

inline Type checked_picture(const TensorView& tensor) {
  require_type(tensor, HXR_U8, picture_type().shape, "a picture");
  return picture_type(tensor.dims[0], tensor.dims[1]);
}

/// Shares the tensor's elements.
inline cv::Mat pixels_of(const TensorView& picture) {
  return {static_cast<int>(picture.dims[0]), static_cast<int>(picture.dims[1]), CV_8UC3,
          picture.data};
}

/// Allocates an output whose size depends on data, and copies the elements into it.
template <class T>
void give(Call call, size_t index, const Shape& shape, const std::vector<T>& elements) {
  const TensorView output = call.allocate_output(index, {dtype_of<T>(), shape});
  std::ranges::copy(elements, output.elements<T>().begin());
}

/// Where the original picture lies in a resized, cropped or padded one. It travels as f32[8].
struct Frame {
  static Type type() { return {HXR_F32, {8}}; }
  static void check(const TensorView& tensor) { require_type(tensor, HXR_F32, {8}, "a frame"); }

  static Frame of(const TensorView& tensor) {
    const Frame frame = *static_cast<const Frame*>(tensor.data);
    require(
        cv::checkRange(cv::Mat(1, 8, CV_32F, tensor.data), true, nullptr, -1e9, 1e9) &&
            std::min(frame.scale.x, frame.scale.y) > 0 &&
            std::min(frame.original.width, frame.original.height) >= 0,
        "the frame must be one that 'resize' made, but has a size or a scale that is out of range");
    return frame;
  }

  void store(const TensorView& tensor) const { *static_cast<Frame*>(tensor.data) = *this; }

  cv::Point2f within_original(cv::Point2f point) const {
    return {std::clamp(point.x, 0.0F, original.width), std::clamp(point.y, 0.0F, original.height)};
  }

  cv::Point2f to_original(cv::Point2f point) const {
    return {(point.x - offset.x) / scale.x, (point.y - offset.y) / scale.y};
  }

  cv::Size2f original;
  cv::Size2f current;
  cv::Point2f scale;
  cv::Point2f offset;
};

}  // namespace hexrun::vision
