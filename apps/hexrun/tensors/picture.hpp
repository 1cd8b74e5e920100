// Turns a picture into the tensor that a model's input takes.
#pragma once

#include <optional>

#include "tensors/array.hpp"
#include "tensors/decoding.hpp"

namespace hexrun::cli {

/// The steps, in the order in which they are applied.
struct PictureOptions {
  Shape resize;  ///< Nothing, the shorter side, or the height and the width.
  Shape crop;    ///< Nothing, a square's side, or the height and the width.
  std::optional<double> white;
  std::vector<double> mean{0};  ///< One for all channels, or red, green and blue.
  std::vector<double> deviation{1};
  bool bgr = false;

  bool operator==(const PictureOptions&) const = default;
};

/// `input` says whether the channels are first or last, whether they are 1 or 3, and the size.
Array picture_tensor(Pixels pixels, const TensorView& input, const PictureOptions& options);

}  // namespace hexrun::cli
