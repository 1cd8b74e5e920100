// Reads the processing that PaddleOCR, PaddleClas, PaddleDetection and PaddleX save beside a model.
// Each step and each key is followed as their own operators do, or is refused by its name.
#pragma once

#include "init/model_traits.hpp"
#include "init/paddle_keys.hpp"

namespace hexrun::cli::init {

/// The `before` and the `after` of `inference.yml` or `infer_cfg.yml`. Each is null if the file
/// gives none, and so is the `after` if `task` is given and names another kind.
Json paddle_settings(const ModelTraits& traits, const std::string& task);

/// PaddleOCR's `before` for a line of text. The model's width may be unknown.
Json line_settings(int64_t height, int64_t least_width, int64_t models_width);

/// What the two halves of the reader share.
struct PaddleFile {
  const ModelTraits& traits;
  PaddleKeys top;
  bool is_paddlex;  ///< The file names its model, so PaddleX runs it, and some defaults differ.
};

Json paddle_preprocessing(PaddleFile& file);
Json paddle_postprocessing(PaddleFile& file, const std::string& task);

}  // namespace hexrun::cli::init
