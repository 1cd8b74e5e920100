// Cuts out of a picture what a model has found in it, for the models that run on each such place.
#pragma once

#include "deploy/marks.hpp"
#include "deploy/steps.hpp"

namespace hexrun::deploy {

class Cutter {
 public:
  explicit Cutter(const Vision& vision)
      : box_(vision, "cut_out", {kPixels, kCorners}, 1),
        text_(vision, "cut_out", {kPixels, kCorners}, 1, {{"is_text", 1}}) {}

  /// `place` is a box or a region of an answer. The result's one tensor is u8[height, width, 3].
  Result operator()(const TensorView& pixels, const Json& place,
                    const Cancelled& cancelled = {}) const {
    const std::array<float, 8> corners = corners_of(place);
    const Steps& steps = place.contains("box") ? box_ : text_;
    return steps({pixels, {HXR_F32, *kCorners.shape, corners.data()}}, cancelled);
  }

 private:
  static inline const Sketch::Input kCorners{"corners", HXR_F32, Shape{4, 2}};

  Steps box_;
  Steps text_;
};

}  // namespace hexrun::deploy
