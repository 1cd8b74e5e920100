#include "lib/deployment/calibration.hpp"

#include "lib/deployment/document.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::deploy {
namespace {

constexpr const char* kCalibrationFormat = "hexrun-calibration";
constexpr int kCalibrationVersion = 1;

Ranges parse_calibration(const Json& document) {
  usage_if(!document.is_object() || document.value("format", Json()) != kCalibrationFormat,
           "the file was not written by 'hexrun calibrate'");
  usage_if(document.value("version", Json()) != kCalibrationVersion, "the file has the version ",
           document.value("version", Json()).dump(), ", and this Hexrun reads ",
           kCalibrationVersion);
  usage_if(!document.value("ranges", Json()).is_object(), "the file has no object 'ranges'");
  Ranges ranges;
  for (const auto& [name, pair] : document["ranges"].items()) {
    usage_if(!pair.is_array() || pair.size() != 2 || !pair[0].is_number() || !pair[1].is_number(),
             "the range of '", name, "' must be two numbers, but is ", pair.dump());
    ranges[name] = pair.get<std::array<double, 2>>();
  }
  return ranges;
}

}  // namespace

Json calibration_document(const Ranges& ranges, size_t samples) {
  return {{"format", kCalibrationFormat},
          {"version", kCalibrationVersion},
          {"samples", samples},
          {"ranges", ranges}};
}

Ranges read_calibration(const std::string& path) {
  try {
    return parse_calibration(parse_user_json(read_file(path)));
  } catch (const std::exception& error) {
    fail(HXR_ERROR_USAGE, "cannot use the calibration '", path, "': ", error.what());
  }
}

}  // namespace hexrun::deploy
