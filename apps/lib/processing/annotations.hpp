// Draws an answer on its picture: outlines with captions, and a segmentation mask.
#pragma once

#include "lib/processing/processing_graph.hpp"
#include "lib/text/json.hpp"

namespace hexrun::deploy {

/// The four corners of a box or a region, as x and y, clockwise from the top left.
std::array<float, 8> corners_of(const Json& detection);

/// A few words on a model's result or on one of its detections, such as "cat 87%". The caption may
/// be empty.
std::string caption_of(const Json& result);

class Annotator {
 public:
  explicit Annotator(const ProcessingRuntime& processing);

  /// Returns a PNG. `results` is the member of that name in an answer.
  std::string draw(const TensorView& pixels, const Json& results, const Cancelled& cancelled) const;

 private:
  ProcessingGraph graph_;
};

}  // namespace hexrun::deploy
