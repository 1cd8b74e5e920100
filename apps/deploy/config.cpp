#include "deploy/config.hpp"

#include <cmath>
#include <set>

#include "deploy/calibration.hpp"
#include "deploy/schema.hpp"
#include "internal/suggestion.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::deploy {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFormat = "hexrun-deployment";
constexpr int kVersion = 1;
constexpr size_t kDeepest = 32;

uint64_t milliseconds_at(const Json& settings, const char* key) {
  return std::llround(settings.value(key, 0.0) * 1000);
}

bool finds_places(const Json& model) {
  const Json after = model.value("after", Json());
  return after.contains("boxes") || after.contains("regions");
}

void check_before(const Json& before, const std::string& path) {
  const Json deviations = before["std"].is_array() ? before["std"] : Json::array({before["std"]});
  usage_if(std::count(deviations.begin(), deviations.end(), 0) > 0, path, ".std cannot be 0");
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

/// What the schema cannot say.
void check_models(const Json& models) {
  std::vector<std::string> names;
  for (const Json& model : models) {
    const std::string path = text("models[", names.size(), "]");
    const std::string name = model["name"];
    usage_if(std::ranges::count(names, name) > 0, path, ".name: two models are named '", name, "'");
    usage_if(model.contains("calibration") && model.value("precision", "int8") != "int8", path,
             ".calibration needs the precision int8");
    if (model.contains("before")) {
      check_before(model["before"], path + ".before");
    }
    if (model.contains("each")) {
      const std::string parent = model["each"];
      const size_t index = std::ranges::find(names, parent) - names.begin();
      usage_if(index == names.size(), path, ".each: no earlier model is named '", parent, "'",
               suggestion(parent, names));
      usage_if(!finds_places(models[index]) || models[index].contains("each"), path, ".each: '",
               parent, "' must find boxes or regions in the whole picture");
    }
    names.push_back(name);
  }
}

}  // namespace

Json new_config(Json models) {
  return {{"format", kFormat}, {"version", kVersion}, {"models", std::move(models)}};
}

Json parse_settings(std::string_view contents) {
  usage_if(contents.find('\0') != std::string_view::npos, "it is not UTF-8; save it as UTF-8");
  std::vector<std::set<std::string>> open;
  const auto check = [&](size_t depth, Json::parse_event_t event, const Json& parsed) {
    usage_if(depth > kDeepest, "it is nested too deeply");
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

Json checked_config(const Json& given, const fs::path& folder) {
  // A later version may have any keys, so this comes before the schema.
  const Json version = given.contains("version") ? given["version"] : Json();
  usage_if(version.is_number() && version > kVersion, "it has the version ", version.dump(),
           ", and this Hexrun reads ", kVersion, "; upgrade Hexrun");
  validate(given);
  Json config = completed(given, folder);
  check_models(config["models"]);
  return config;
}

Json read_config(const fs::path& file) {
  try {
    Json config = checked_config(parse_settings(read_file(file)), fs::absolute(file).parent_path());
    config.emplace("name", file.stem().string());
    return config;
  } catch (const Error& error) {
    fail(HXR_ERROR_USAGE, "cannot use the deployment '", file.string(), "': ", error.what());
  }
}

bool has_processing(const Json& config) {
  const Json& models = config["models"];
  return std::any_of(models.begin(), models.end(), [](const Json& model) {
    return model.contains("before") || model.contains("after");
  });
}

RuntimeOptions runtime_options(const Json& config) {
  return {config["plugins"]["files"], config["plugins"]["folders"]};
}

ModelOptions model_options(const Json& model) {
  return model.contains("params") ? ModelOptions{model["params"].get<std::string>()}
                                  : ModelOptions();
}

SessionOptions processing_options(const Json& config) {
  return {.devices = "ref",
          .threads = config.value("threads", 0U),
          .cache_folder = "",
          .memory_limit = config.value("memory_limit_mb", size_t{0}) * 1'000'000,
          .timeout_ms = milliseconds_at(config, "timeout")};
}

std::string precision_of(const Json& model) {
  return model.value("precision", model.contains("calibration") ? "int8" : "");
}

SessionOptions session_options(const Json& config, const Json& model) {
  SessionOptions options = processing_options(config);
  options.devices = join(model["devices"].get<std::vector<std::string>>(), ",");
  options.optimize = model["optimize"];
  options.fallback = model["fallback"];
  if (const std::string precision = precision_of(model); !precision.empty()) {
    options.precision = precision;
  }
  options.node_pins = model["pins"]["nodes"];
  options.operator_pins = model["pins"]["operators"];
  if (model["isolate"].is_array()) {
    options.isolated = join(model["isolate"].get<std::vector<std::string>>(), ",");
  } else {
    options.isolate = model["isolate"];
  }
  options.isolation_timeout_ms = milliseconds_at(model, "isolate_timeout");
  options.cache_folder.reset();
  if (config.contains("cache")) {
    options.cache_folder = config["cache"].get<std::string>();
  }
  if (model.contains("calibration")) {
    options.ranges = read_calibration(model["calibration"]);
  }
  for (const auto& [backend, keys] : model["device_options"].items()) {
    for (const auto& [key, value] : keys.items()) {
      options.device_options.push_back(text(
          backend, ".", key, "=", value.is_string() ? value.get<std::string>() : value.dump()));
    }
  }
  return options;
}

}  // namespace hexrun::deploy
