// A model's `before`: from a picture's pixels to its inputs.
#pragma once

#include "deploy/steps.hpp"

namespace hexrun::deploy {

class Preparation {
 public:
  /// `before` has its defaults. The picture's input gives the layout, the type and any fixed size.
  Preparation(const Vision& vision, const Json& before, const std::vector<Port>& inputs);

  /// The places of the inputs that it makes: the picture's, and any that tell Paddle its size.
  const std::vector<size_t>& places() const { return places_; }

  /// A tensor for each of those places, and then the frame.
  Result operator()(const TensorView& pixels, const Cancelled& cancelled = {}) const {
    return steps_({pixels}, cancelled);
  }

 private:
  std::vector<size_t> places_;
  Steps steps_;
};

/// The place of the input that `before` names, or else of the first that could be a picture.
size_t picture_input(const Json& before, const std::vector<Port>& inputs);

}  // namespace hexrun::deploy
