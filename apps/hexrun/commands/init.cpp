// `hexrun init` writes a deployment file for a model, or for one that another follows.
#include "commands/command.hpp"
#include "init/model_traits.hpp"
#include "init/paddle_settings.hpp"
#include "lib/deployment/document.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"
#include "text/console.hpp"
#include "text/json_text.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;
using init::ModelTraits;

/// A longer list of labels goes into a file of its own.
constexpr size_t kMaxInlineLabels = 20;

const std::map<std::string, std::string> kModelNameOfTask{{"classes", "classify"},
                                                          {"boxes", "detect"},
                                                          {"mask", "segment"},
                                                          {"regions", "detect"},
                                                          {"text", "recognise"}};

struct InitSettings {
  InitSettings(const Arguments& arguments, const Settings& settings)
      : file(arguments.get<std::string>("config")),
        then(arguments.find("then")),
        tasks(arguments.find("task").value_or("")),
        labels(arguments.find("labels")),
        devices(settings.model().session.devices) {}

  fs::path file;
  std::optional<std::string> then;
  std::string tasks;  ///< One for each model, with commas.
  std::optional<std::string> labels;
  std::string devices;
};

class DeploymentWriter {
 public:
  DeploymentWriter(const InitSettings& options, const RuntimeOptions& plugins)
      : options_(options), runtime_(plugins) {}

  void add(const std::string& path, const ModelOptions& loading, std::string_view task) {
    const bool is_first = models_.empty();
    const bool is_last = !is_first || !options_.then;
    const ModelTraits traits(Model(runtime_, path, loading));
    Json model{{"name", "model"}, {"path", relative_to_file(path)}};
    if (loading.params) {
      model["params"] = relative_to_file(*loading.params);
    }
    if (options_.devices != "default") {
      model["devices"] = split(options_.devices, ',');
    }
    if (!is_first) {
      model["each"] = models_[0]["name"];
    }
    model.update(settings_for(traits, std::string(task), !is_last));
    if (model.contains("after")) {
      const std::string name = kModelNameOfTask.at(model["after"].begin().key());
      model["name"] = is_first || models_[0]["name"] != Json(name) ? name : name + " within";
      add_vocabulary(model, traits, is_last);
    }
    models_.push_back(model);
  }

  Json write() {
    const Json config = deploy::new_document(models_);
    deploy::checked_document(config, folder());
    files_[options_.file] = dump(config) + "\n";
    for (const auto& [path, contents] : files_) {
      std::error_code missing;
      usage_if(fs::exists(path, missing), "'", path.string(),
               "' exists, and is not replaced; name another file with --config");
    }
    make_folder(folder());
    for (const auto& [path, contents] : files_) {
      write_file(path, {contents});
    }
    return {{"file", options_.file.string()}, {"deployment", config}};
  }

 private:
  fs::path folder() const { return fs::absolute(options_.file).parent_path(); }

  /// A link keeps its own name, since a download cache's files are links to nameless ones.
  std::string relative_to_file(const fs::path& path) const {
    const fs::path whole = fs::absolute(path);
    return (fs::relative(whole.parent_path(), folder()) / whole.filename()).lexically_normal();
  }

  static Json settings_for(const ModelTraits& traits, std::string task, bool has_follower) {
    usage_if(!task.empty() && !kModelNameOfTask.contains(task),
             "--task must be classes, boxes, mask, regions or text, but is '", task, "'");
    Json saved = init::paddle_settings(traits, task);
    const bool has_before = !saved["before"].is_null();
    if (!saved["after"].is_null()) {
      if (!has_before) {
        saved["before"] = traits.usual_settings(saved["after"].begin().key())["before"];
        notice(text("Paddle's settings have no pre-processing for '", traits.file.string(),
                    "', so it gets the usual steps; check them against the model's own"));
      }
      return saved;
    }
    task = task.empty() ? traits.likely_task(has_follower) : task;
    if (task.empty()) {
      notice(text("'", traits.file.string(), "' is of no kind that Hexrun knows, so it gets no ",
                  has_before ? "'after'" : "processing",
                  "; --task names one for each model, as in regions,text"));
      return has_before ? Json{{"before", saved["before"]}} : Json::object();
    }
    Json usual = traits.usual_settings(task);
    if (has_before) {
      usual["before"] = saved["before"];
    }
    notice(text("the settings for '", traits.file.string(), "' are the usual ones for ", task,
                "; check them against the model's own"));
    return usual;
  }

  void add_vocabulary(Json& model, const ModelTraits& traits, bool takes_labels) {
    const bool is_text = model["after"].contains("text");
    const std::string key = is_text ? "dictionary" : "labels";
    Json& after = model["after"].front();
    if (options_.labels && takes_labels) {
      after[key] = relative_to_file(*options_.labels);
      return;
    }
    const std::vector<std::string> entries = after.value(key, Json::array());
    usage_if(is_text && entries.empty(), "found no dictionary for '", traits.file.string(),
             "'; name its file with --labels");
    if (is_text && !after.contains("space") && traits.output.shape &&
        !traits.output.shape->empty()) {
      after["space"] = traits.output.shape->back() != std::ssize(entries) + 1;
    }
    const auto survives_a_file = [](const std::string& entry) {
      return !entry.empty() && trim(entry) == entry && entry.find('\n') == std::string::npos;
    };
    if (entries.empty()) {
      after.erase(key);
    } else if (entries.size() > kMaxInlineLabels && std::ranges::all_of(entries, survives_a_file)) {
      const fs::path path =
          fs::path(options_.file).replace_extension(text(plain(model["name"]), ".txt"));
      files_[path] = join(entries, "\n") + "\n";
      after[key] = path.filename().string();
    }
  }

  const InitSettings& options_;
  Runtime runtime_;
  Json models_ = Json::array();
  std::map<fs::path, std::string> files_;
};

Outcome write_deployment(const Arguments& arguments, const Settings& settings) {
  const InitSettings options(arguments, settings);
  std::vector<std::string_view> tasks = split(options.tasks, ',');
  usage_if(tasks.size() > (options.then ? 2 : 1), "--task names more kinds than models");
  tasks.resize(2);
  DeploymentWriter writer(options, settings.deployment.runtime);
  writer.add(settings.model().path, settings.model().loading, trim(tasks[0]));
  if (options.then) {
    writer.add(*options.then, {}, trim(tasks[1]));
  }
  return {writer.write()};
}

void print_written(const Json& document) {
  print_line(
      text("Wrote it. Try: hexrun --config ", shell_quoted(document["file"]), " --input FILE"));
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .bit = kInit,
          .summary = "Write a deployment file for a model",
          .usage = "--model PATH [--then PATH] [OPTIONS]",
          .description =
              "Writes a deployment file: a model with its pre-processing and its\n"
              "post-processing. The settings come from Paddle's inference.yml or infer_cfg.yml\n"
              "if one lies beside the model. Otherwise they are the usual ones for a model of\n"
              "its shapes, so check them. No existing file is replaced.",
          .example =
              "hexrun init --model det --then rec --config ocr.json\n"
              "hexrun --config ocr.json --input page.png",
          .execute = write_deployment,
          .print = print_written};
}

}  // namespace hexrun::cli
