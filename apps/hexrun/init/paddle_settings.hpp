// Reads the processing that PaddleOCR, PaddleClas, PaddleDetection and PaddleX save beside a model.
// Each step and each key is followed as their own operators do, or is refused by its name.
#pragma once

#include "init/guesses.hpp"
#include "init/paddle_keys.hpp"

namespace hexrun::cli {

/// The `before` and the `after` of `inference.yml` or `infer_cfg.yml`. Each is null if the file
/// gives none, and so is the `after` if `task` is given and names another kind.
Json paddle_settings(const ModelFacts& facts, const std::string& task);

/// PaddleOCR's `before` for a line of text. The model's width may be unknown.
Json line_settings(int64_t height, int64_t least_width, int64_t models_width);

/// What the two halves of the reader share.
struct PaddleFile {
  const ModelFacts& facts;
  Keys top;
  bool is_paddlex;  ///< It names its model, so PaddleX runs it, and some defaults differ.
};

Json paddle_before(PaddleFile& file);
Json paddle_after(PaddleFile& file, const std::string& task);

}  // namespace hexrun::cli
