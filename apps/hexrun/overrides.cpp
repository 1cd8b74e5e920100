#include "overrides.hpp"

#include "deploy/config.hpp"
#include "internal/suggestion.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// A folder's name says more than that of the `model.onnx` in it.
std::string name_of_model(const std::string& given) {
  fs::path path = fs::absolute(given).lexically_normal();
  if (!path.has_filename() || path.stem() == "model" || path.stem() == "inference") {
    path = path.parent_path();
  }
  std::error_code missing;
  return fs::is_directory(path, missing) ? path.filename() : path.stem();
}

void override_session(Json& model, const Options& options) {
  const std::set<std::string>& given = options.given;
  if (given.contains("device")) {
    model["devices"] = Json::array();
    for (const std::string_view name : split(options.session.devices, ',')) {
      model["devices"].push_back(trim(name));
    }
    model.erase("device_options");  // They may be for a device that is no longer used.
  }
  for (const std::string& option : options.session.device_options) {
    const size_t dot = option.find('.');
    const size_t equals = option.find('=');
    usage_if(equals == std::string::npos || dot > equals, "the device option '", option,
             "' is not BACKEND.KEY=VALUE");
    model["device_options"][option.substr(0, dot)][option.substr(dot + 1, equals - dot - 1)] =
        option.substr(equals + 1);
  }
  if (!options.precision.empty()) {
    model["precision"] = options.precision;
  }
  if (model.value("precision", "int8") != "int8") {
    model.erase("calibration");
  } else if (!options.calibration.empty()) {
    model["calibration"] = options.calibration;
  }
  model["fallback"] = model.value("fallback", true) && options.session.fallback;
  model["optimize"] = model.value("optimize", true) && options.session.optimize;
  if (options.session.isolate) {
    model["isolate"] = true;
  }
  if (given.contains("isolate-timeout")) {
    model["isolate_timeout"] = static_cast<double>(options.session.isolation_timeout_ms) / 1000;
  }
  if (options.loading.params) {
    model["params"] = *options.loading.params;
  }
}

void override_processing(Json& model, const Options& options) {
  if (const Json before = before_from(options.picture); !before.empty()) {
    model["before"].update(before);
  }
  if ((options.top || options.labels) && !model.contains("after")) {
    model["after"]["classes"] = Json::object();
  }
  if (!model.contains("after")) {
    return;
  }
  Json& after = model["after"];
  if (options.top && after.contains("classes")) {
    after["classes"]["top"] = *options.top;
  }
  if (options.activation && (after.contains("classes") || after.contains("text"))) {
    after.front()["activation"] = *options.activation;
  }
  if (options.labels && !after.contains("regions") && !after.contains("text")) {
    after.front()["labels"] = *options.labels;
  }
}

void override_whole(Json& config, const Options& options) {
  const auto put_first = [&](const char* key, const std::vector<std::string>& paths) {
    Json& list = config["plugins"][key];
    const Json first = paths;
    list.insert(list.begin(), first.begin(), first.end());
  };
  put_first("files", options.runtime.plugin_files);
  put_first("folders", options.runtime.plugin_folders);
  if (options.session.threads > 0) {
    config["threads"] = options.session.threads;
  }
  if (options.session.memory_limit > 0) {
    config["memory_limit_mb"] = options.session.memory_limit / 1'000'000;
  }
  if (options.session.timeout_ms > 0) {
    config["timeout"] = static_cast<double>(options.session.timeout_ms) / 1000;
  }
  if (options.session.cache_folder) {
    config["cache"] = *options.session.cache_folder;
  }
}

std::vector<std::string> names_of(const Json& models) {
  std::vector<std::string> names;
  for (const Json& model : models) {
    names.push_back(model["name"]);
  }
  return names;
}

/// The count of models, if the options are for them all.
size_t select_model(Json& models, const std::string& given) {
  const std::vector<std::string> names = names_of(models);
  if (const auto found = std::ranges::find(names, given); found != names.end()) {
    return found - names.begin();
  }
  if (!given.empty()) {
    usage_if(names.size() > 1, "the deployment has no model '", given, "'",
             suggestion(given, names), " Its models: ", join(names), ".");
    models[0]["path"] = given;
    models[0].erase("params");
  }
  return names.size();
}

}  // namespace

Json before_from(const PictureOptions& picture) {
  Json before = Json::object();
  const auto set_if = [&](bool is_given, const char* key, const Json& value) {
    if (is_given) {
      before[key] = value;
    }
  };
  set_if(
      !picture.resize.empty(), "resize",
      {{"mode", picture.resize.size() == 1 ? "short_side" : "stretch"}, {"size", picture.resize}});
  set_if(!picture.crop.empty(), "crop", picture.crop);
  set_if(picture.bgr, "channels", "bgr");
  set_if(picture.white.has_value(), "white", picture.white.value_or(0));
  set_if(!picture.mean.empty(), "mean", picture.mean);
  set_if(!picture.deviation.empty(), "std", picture.deviation);
  return before;
}

void apply_deployment(Options& options, bool is_unquantised) {
  const auto of_model = [&] {
    const std::string name = name_of_model(options.model);
    Json made = deploy::new_config(Json::array({{{"name", name}, {"path", options.model}}}));
    made["name"] = name;
    return deploy::checked_config(made, fs::current_path());
  };
  Json config = options.config ? deploy::read_config(*options.config) : of_model();
  const size_t count = config["models"].size();
  const size_t selected = options.config ? select_model(config["models"], options.model) : count;
  override_whole(config, options);
  for (size_t i = 0; i < count; ++i) {
    if (selected != count && selected != i) {
      continue;
    }
    options.selected.push_back(i);
    Json& model = config["models"][i];
    if (is_unquantised) {
      model.erase("precision");
      model.erase("calibration");
    }
    override_session(model, options);
    override_processing(model, options);
  }
  options.deployment = deploy::checked_config(config, fs::current_path());

  const Json& model = options.deployment["models"][options.selected[0]];
  std::vector<std::string> fetches = std::move(options.session.fetches);
  options.runtime = deploy::runtime_options(options.deployment);
  options.model = model["path"];
  options.loading = deploy::model_options(model);
  options.session = deploy::session_options(options.deployment, model);
  options.session.fetches = std::move(fetches);
  options.precision = deploy::precision_of(model);
  options.before = model.value("before", Json::object());
}

void require_one_model(const Options& options) {
  usage_if(options.selected.size() > 1,
           "this command takes one model, and the deployment has several; pick one with --model: ",
           join(names_of(options.deployment["models"])));
}

}  // namespace hexrun::cli
