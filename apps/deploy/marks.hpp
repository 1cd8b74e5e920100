// What an answer puts on its picture, in the form that the operator `draw` takes.
#pragma once

#include "hexrun/tensor.hpp"
#include "text/json.hpp"

namespace hexrun::deploy {

struct Marks {
  Marks(const Json& results, const TensorView& pixels);

  std::vector<float> outlines;  ///< Four corners and a colour for each.
  std::string captions;         ///< Each ends in NUL.
  std::vector<int32_t> mask;
};

/// Of a box or a region: x and y, clockwise from the top left.
std::array<float, 8> corners_of(const Json& place);

/// A few words on a result or on one of its places, such as "cat 87%". They may be none.
std::string caption_of(const Json& result);

}  // namespace hexrun::deploy
