// Reads the processing that PaddleOCR, PaddleClas and PaddleDetection save beside a model.
#pragma once

#include <filesystem>

#include "text/json.hpp"

namespace hexrun::cli {

/// The `before` and the `after` of `inference.yml` or `infer_cfg.yml`, as far as the file gives
/// them. Null if the folder has neither. A step that Hexrun lacks is left out, with a notice.
Json paddle_settings(const std::filesystem::path& folder);

/// PaddleOCR's `before` for a line of text.
Json line_settings(int64_t height, int64_t least_width);

}  // namespace hexrun::cli
