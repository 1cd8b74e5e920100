#include "lib/deployment/config.hpp"

#include <cmath>

#include "lib/deployment/calibration.hpp"

namespace hexrun::deploy {
namespace {

using Strings = std::vector<std::string>;

/// Leaves `field` as it is if the object lacks the key.
template <class T>
void read_key(const Json& object, const char* key, T& field) {
  if (object.contains(key)) {
    field = object[key].get<T>();
  }
}

void read_key(const Json& object, const char* key, std::optional<std::string>& field) {
  if (object.contains(key)) {
    field = object[key].get<std::string>();
  }
}

/// The document gives seconds.
uint64_t milliseconds_at(const Json& object, const char* key) {
  return std::llround(object.value(key, 0.0) * 1000);
}

/// The limits at the top level, which hold for each model and for each step of processing.
SessionOptions limits_of(const Json& document) {
  SessionOptions options;
  read_key(document, "threads", options.threads);
  options.memory_limit = document.value("memory_limit_mb", size_t{0}) * 1'000'000;
  options.timeout_ms = milliseconds_at(document, "timeout");
  return options;
}

/// Turns {"x86": {"isa": "avx2"}} into "x86.isa=avx2".
Strings flatten_device_options(const Json& backends) {
  Strings options;
  for (const auto& [backend, keys] : backends.items()) {
    for (const auto& [key, value] : keys.items()) {
      options.push_back(text(backend, ".", key, "=",
                             value.is_string() ? value.get<std::string>() : value.dump()));
    }
  }
  return options;
}

SessionOptions session_of(const Json& document, const Json& model) {
  SessionOptions options = limits_of(document);
  read_key(document, "cache", options.cache_folder);
  if (model.contains("devices")) {
    options.devices = join(model["devices"].get<Strings>(), ",");
  }
  options.device_options = flatten_device_options(model.value("device_options", Json::object()));
  read_key(model, "buckets", options.buckets);
  read_key(model, "optimize", options.optimize);
  read_key(model, "fallback", options.fallback);
  // With no precision, each device uses its own arithmetic. Even "fp32" would restrict devices.
  options.precision = model.value("precision", model.contains("calibration") ? "int8" : "");
  const Json pins = model.value("pins", Json::object());
  read_key(pins, "nodes", options.node_pins);
  read_key(pins, "operators", options.operator_pins);
  if (model.value("isolate", Json()).is_array()) {
    options.isolated = join(model["isolate"].get<Strings>(), ",");
  } else {
    read_key(model, "isolate", options.isolate);
  }
  options.isolation_timeout_ms = milliseconds_at(model, "isolate_timeout");
  return options;
}

ModelConfig model_config_of(const Json& document, const Json& model) {
  ModelConfig config;
  read_key(model, "name", config.name);
  read_key(model, "path", config.path);
  read_key(model, "params", config.loading.params);
  config.session = session_of(document, model);
  read_key(model, "calibration", config.calibration);
  read_key(model, "warm_up", config.warm_up);
  read_key(model, "each", config.each);
  config.before = model.value("before", Json());
  if (model.contains("after")) {
    config.task = model["after"].begin().key();
    config.after = model["after"].front();
  }
  return config;
}

}  // namespace

SessionOptions ModelConfig::session_options() const {
  SessionOptions options = session;
  if (calibration) {
    options.ranges = read_calibration(*calibration);
  }
  return options;
}

bool DeploymentConfig::has_processing() const {
  return std::ranges::any_of(models, [](const ModelConfig& model) {
    return !model.before.is_null() || !model.task.empty();
  });
}

DeploymentConfig config_of(const Json& document) {
  DeploymentConfig config;
  config.name = document.value("name", "deployment");
  const Json plugins = document.value("plugins", Json::object());
  read_key(plugins, "files", config.runtime.plugin_files);
  read_key(plugins, "folders", config.runtime.plugin_folders);
  config.processing = limits_of(document);
  config.processing.devices = "ref";
  config.processing.cache_folder = "";
  for (const Json& model : document["models"]) {
    config.models.push_back(model_config_of(document, model));
  }
  return config;
}

}  // namespace hexrun::deploy
