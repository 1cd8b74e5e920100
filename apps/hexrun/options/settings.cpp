#include "options/settings.hpp"

#include <numeric>

#include "lib/deployment/document.hpp"
#include "lib/deployment/schema.hpp"
#include "lib/io/files.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// A folder's name says more than that of the `model.onnx` in it.
std::string name_of_model(const std::string& given) {
  fs::path path = fs::absolute(given).lexically_normal();
  if (!path.has_filename() || path.stem() == "model" || path.stem() == "inference") {
    path = path.parent_path();
  }
  return is_folder(path) ? path.filename() : path.stem();
}

/// A command that takes no model still gets an entry for one, which holds its device options.
Json document_of_model(const std::optional<std::string>& path) {
  if (!path) {
    return deploy::single_model_document(Json::object());
  }
  const std::string name = name_of_model(*path);
  Json document = deploy::new_document(Json::array({{{"name", name}, {"path", *path}}}));
  document["name"] = name;
  return document;
}

/// Applies --model to a file's models, and returns the indices of those that the options are for.
std::vector<size_t> select_models(Json& models, const std::optional<std::string>& choice) {
  std::vector<std::string> names;
  for (const Json& model : models) {
    names.push_back(model.value("name", ""));
  }
  if (!choice) {
    std::vector<size_t> all(names.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  if (names.size() == 1 && names[0] != *choice) {
    models[0]["path"] = *choice;
    models[0].erase("params");
    return {0};
  }
  return {find_name(*choice, names, HXR_ERROR_USAGE, "the deployment has no model")};
}

/// `key` is a path within `object`, such as "before.crop".
void set_key(Json& object, std::string_view key, const Arguments::Given& given) {
  Json* slot = &object;
  for (const std::string_view name : split(key, '.')) {
    slot = &(*slot)[std::string(name)];
  }
  if (!given.option->is_repeatable) {
    *slot = given.value;
  } else if (given.value[0].is_object()) {
    for (const Json& members : given.value) {
      slot->merge_patch(members);
    }
  } else {
    Json list = given.value;
    std::copy(slot->begin(), slot->end(), std::back_inserter(list));
    *slot = std::move(list);
  }
}

void set_model_key(Json& model, std::string_view key, const Arguments::Given& given) {
  constexpr std::string_view kAnyTask = "after.*.";
  if (!key.starts_with(kAnyTask)) {
    set_key(model, key, given);
    return;
  }
  const std::string name(key.substr(kAnyTask.size()));
  if (model.contains("after") &&
      deploy::schema_has_key(deploy::schema_part_of_task(model["after"].begin().key()), name)) {
    set_key(model["after"].front(), name, given);
  }
}

/// Changes the keys that an option makes wrong, or needs, besides setting its own.
void adjust_dependent_keys(Json& model, const Arguments& arguments) {
  if (arguments.has("device")) {
    model.erase("device_options");  // They may be for a device that is no longer used.
  }
  const std::optional<std::string> precision = arguments.find("precision");
  if (arguments.command_is(kCalibrate)) {
    usage_if(precision && precision != "fp32",
             "ranges are measured before any quantising; drop --precision");
    model.erase("precision");
    model.erase("calibration");
  } else if (arguments.has("calibration")) {
    usage_if(precision && precision != "int8",
             "--calibration needs --precision int8, but the precision is ", precision.value_or(""));
    model["precision"] = "int8";
  } else if (precision && precision != "int8") {
    model.erase("calibration");
  }
  const bool wants_classes =
      arguments.command_is(kRun) && (arguments.has("top") || arguments.has("labels"));
  if (wants_classes && !model.contains("after")) {
    model["after"]["classes"] = Json::object();
  }
}

void apply_options(Json& document, const std::vector<size_t>& selected,
                   const Arguments& arguments) {
  for (const size_t index : selected) {
    adjust_dependent_keys(document["models"][index], arguments);
  }
  for (const Arguments::Given& given : arguments.given()) {
    const std::string_view key = given.option->key;
    if (key.starts_with(kModelKey)) {
      for (const size_t index : selected) {
        set_model_key(document["models"][index], key.substr(kModelKey.size()), given);
      }
    } else if (!key.empty()) {
      set_key(document, key, given);
    }
  }
}

}  // namespace

Settings merge_settings(const Arguments& arguments) {
  Settings settings;
  if (arguments.command_is(kLoading)) {
    settings.file = arguments.find("config");
  }
  const std::optional<std::string> model = arguments.find("model");
  usage_if(arguments.command_is(kLoading | kInit) && !model && !settings.file,
           "--model is missing; give the model's file or folder");

  Json document = settings.file ? deploy::read_document(*settings.file) : document_of_model(model);
  settings.selected = select_models(document["models"], settings.file ? model : std::nullopt);
  apply_options(document, settings.selected, arguments);

  // A plain run skips the schema. The table has checked its values, and its messages can then name
  // the paths as they were typed.
  const bool uses_whole_deployment = arguments.has("print-config") || arguments.command_is(kServe);
  if (settings.file || uses_whole_deployment) {
    document = deploy::checked_document(document, fs::current_path());
  }
  settings.deployment = deploy::config_of(document);
  settings.document = std::move(document);

  settings.gives_answers = arguments.command_is(kRun) && settings.file &&
                           (settings.deployment.has_processing() ||
                            std::ranges::any_of(arguments.list("input"), is_folder));
  usage_if(settings.selected.size() > 1 && !settings.gives_answers && !uses_whole_deployment,
           "this command takes one model, and the deployment has several; pick one with --model: ",
           join(names_of(settings.deployment.models)));
  return settings;
}

}  // namespace hexrun::cli
