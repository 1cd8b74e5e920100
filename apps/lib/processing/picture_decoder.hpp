// Decodes a picture's file, in any format that the `vision` plugin reads.
#pragma once

#include "lib/processing/processing_graph.hpp"

namespace hexrun::deploy {

class PictureDecoder {
 public:
  explicit PictureDecoder(const ProcessingRuntime& processing)
      : graph_(processing, "decode", {{"file", HXR_U8, Shape{HXR_UNKNOWN}}}, 1) {}

  /// The result's one tensor is u8[height, width, 3].
  Result decode(std::string_view file, const Cancelled& cancelled = {}) const {
    const Shape size{std::ssize(file)};
    return graph_.run({{HXR_U8, size, file.data()}}, cancelled);
  }

 private:
  ProcessingGraph graph_;
};

}  // namespace hexrun::deploy
