// Crops a detected box or text region out of a picture, for a model that has `each`.
#pragma once

#include "lib/processing/annotations.hpp"
#include "lib/processing/processing_graph.hpp"

namespace hexrun::deploy {

class Cropper {
 public:
  explicit Cropper(const ProcessingRuntime& processing)
      : box_(processing, "cut_out", {kPixelsInput, kCornersInput}, 1),
        text_(processing, "cut_out", {kPixelsInput, kCornersInput}, 1, {{"is_text", 1}}) {}

  /// `detection` is a box or a region of an answer. The result's one tensor is u8[height, width,
  /// 3].
  Result crop(const TensorView& pixels, const Json& detection,
              const Cancelled& cancelled = {}) const {
    const std::array<float, 8> corners = corners_of(detection);
    const ProcessingGraph& graph = detection.contains("box") ? box_ : text_;
    return graph.run({pixels, {HXR_F32, *kCornersInput.shape, corners.data()}}, cancelled);
  }

 private:
  static inline const GraphBuilder::Input kCornersInput{"corners", HXR_F32, Shape{4, 2}};

  ProcessingGraph box_;
  ProcessingGraph text_;
};

}  // namespace hexrun::deploy
