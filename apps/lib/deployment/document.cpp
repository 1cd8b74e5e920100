#include "lib/deployment/document.hpp"

#include <set>

#include "lib/deployment/schema.hpp"
#include "lib/io/files.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::deploy {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDeploymentFormat = "hexrun-deployment";
constexpr int kDeploymentVersion = 1;
constexpr size_t kMaxJsonDepth = 32;

bool is_detector(const Json& model) {
  const Json after = model.value("after", Json());
  return after.contains("boxes") || after.contains("regions");
}

void check_before(const Json& before, const std::string& path) {
  const Json deviations = before["std"].is_array() ? before["std"] : Json::array({before["std"]});
  usage_if(std::count(deviations.begin(), deviations.end(), 0) > 0, path,
           ".std cannot be 0, since pixels are divided by it");
  if (!before.contains("resize")) {
    return;
  }
  const Json& resize = before["resize"];
  const std::string mode = resize["mode"];
  usage_if(resize.contains("size") == (mode == "keep"), path, ".resize.size is ",
           mode == "keep" ? "of no use to" : "missing for", " the mode '", mode, "'");
  usage_if(resize.value("size", Json()).size() > 1 && mode != "stretch" && mode != "letterbox",
           path, ".resize.size must be one number for the mode '", mode, "'");
}

/// Checks the rules that the schema cannot state.
void check_models(const Json& models) {
  std::vector<std::string> names;
  for (const Json& model : models) {
    const std::string path = text("models[", names.size(), "]");
    const std::string name = model["name"];
    usage_if(std::ranges::count(names, name) > 0, path, ".name: two models are named '", name, "'");
    usage_if(model.contains("calibration") && model.value("precision", "int8") != "int8", path,
             ".calibration needs the precision int8, but the precision is ",
             model.value("precision", ""));
    if (model.contains("before")) {
      check_before(model["before"], path + ".before");
    }
    if (model.contains("each")) {
      const std::string parent = model["each"];
      const size_t index =
          find_name(parent, names, HXR_ERROR_USAGE, path + ".each: no earlier model is named");
      usage_if(!is_detector(models[index]) || models[index].contains("each"), path, ".each: '",
               parent, "' must find boxes or regions in the whole picture");
    }
    names.push_back(name);
  }
}

}  // namespace

Json new_document(Json models) {
  return {{"format", kDeploymentFormat},
          {"version", kDeploymentVersion},
          {"models", std::move(models)}};
}

Json single_model_document(const Json& keys) {
  Json document = new_document(Json::array({Json::object()}));
  for (const auto& [key, value] : keys.items()) {
    (schema_has_key("", key) ? document : document["models"][0])[key] = value;
  }
  return document;
}

Json parse_user_json(std::string_view contents) {
  usage_if(contents.find('\0') != std::string_view::npos,
           "the file is not UTF-8; save it as UTF-8");
  std::vector<std::set<std::string>> open;
  const auto check = [&](size_t depth, Json::parse_event_t event, const Json& parsed) {
    usage_if(depth > kMaxJsonDepth, "the JSON is nested too deeply; the limit is ", kMaxJsonDepth,
             " levels");
    if (event == Json::parse_event_t::object_start) {
      open.emplace_back();
    } else if (event == Json::parse_event_t::object_end) {
      open.pop_back();
    } else if (event == Json::parse_event_t::key) {
      usage_if(!open.back().insert(parsed).second, "the key ", parsed.dump(), " is given twice");
    }
    return true;
  };
  try {
    return Json::parse(contents, check, true, true);
  } catch (const Json::exception& error) {
    fail(HXR_ERROR_USAGE, reason_of(error));
  }
}

Json checked_document(const Json& given, const fs::path& folder) {
  // A later version may have any keys, so this comes before the schema.
  const Json version = given.contains("version") ? given["version"] : Json();
  usage_if(version.is_number() && version > kDeploymentVersion, "the file has the version ",
           version.dump(), ", and this Hexrun reads ", kDeploymentVersion, "; upgrade Hexrun");
  validate(given);
  Json document = completed(given, folder);
  check_models(document["models"]);
  return document;
}

Json read_document(const fs::path& file) {
  try {
    Json document =
        checked_document(parse_user_json(read_file(file)), fs::absolute(file).parent_path());
    document.emplace("name", file.stem().string());
    return document;
  } catch (const Error& error) {
    fail(HXR_ERROR_USAGE, "cannot use the deployment '", file.string(), "': ", error.what());
  }
}

}  // namespace hexrun::deploy
