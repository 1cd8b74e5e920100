// Reads and writes calibration files, which `schemas/calibration.schema.json` describes.
#pragma once

#include "hexrun/hexrun.hpp"
#include "lib/text/json.hpp"

namespace hexrun::deploy {

Json calibration_document(const Ranges& ranges, size_t samples);

/// Throws HXR_ERROR_USAGE, with a message that names the file.
Ranges read_calibration(const std::string& path);

}  // namespace hexrun::deploy
