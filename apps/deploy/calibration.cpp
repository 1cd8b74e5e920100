#include "deploy/calibration.hpp"

#include "deploy/config.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::deploy {
namespace {

constexpr const char* kFormat = "hexrun-calibration";
constexpr int kVersion = 1;

Ranges parse_calibration(const Json& document) {
  usage_if(!document.is_object() || document.value("format", Json()) != kFormat,
           "it was not written by 'hexrun calibrate'");
  usage_if(document.value("version", Json()) != kVersion, "it has the version ",
           document.value("version", Json()).dump(), ", and this Hexrun reads ", kVersion);
  usage_if(!document.value("ranges", Json()).is_object(), "it has no ranges");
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
  return {{"format", kFormat}, {"version", kVersion}, {"samples", samples}, {"ranges", ranges}};
}

Ranges read_calibration(const std::string& path) {
  try {
    return parse_calibration(parse_settings(read_file(path)));
  } catch (const std::exception& error) {
    fail(HXR_ERROR_USAGE, "cannot use the calibration '", path, "': ", error.what());
  }
}

}  // namespace hexrun::deploy
