// Writes a deployment file for a model, or for one that another follows.
#include "commands/commands.hpp"
#include "deploy/config.hpp"
#include "init/guesses.hpp"
#include "init/paddle_settings.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// More go into a file of their own.
constexpr size_t kMostWordsInline = 20;

const std::map<std::string, std::string> kNamesOfTasks{{"classes", "classify"},
                                                       {"boxes", "detect"},
                                                       {"mask", "segment"},
                                                       {"regions", "detect"},
                                                       {"text", "recognise"}};

class Writer {
 public:
  explicit Writer(const Options& options)
      : options_(options), file_(options.config.value_or("deployment.json")) {}

  void add(const std::string& path, const ModelOptions& loading, std::string_view task) {
    const bool is_first = models_.empty();
    const bool is_last = !is_first || options_.then.empty();
    const ModelFacts facts(Model(runtime_, path, loading));
    Json model{{"name", "model"}, {"path", from_file(path)}};
    if (loading.params) {
      model["params"] = from_file(*loading.params);
    }
    model["devices"] = split(options_.session.devices, ',');
    if (!is_first) {
      model["each"] = models_[0]["name"];
    }
    model.update(settings_for(facts, std::string(task), !is_last));
    if (model.contains("after")) {
      const std::string name = kNamesOfTasks.at(model["after"].begin().key());
      model["name"] = is_first || models_[0]["name"] != Json(name) ? name : name + " within";
      place_words(model, facts, is_last);
    }
    models_.push_back(model);
  }

  Json write() {
    const Json config = deploy::new_config(models_);
    deploy::checked_config(config, folder());
    files_[file_] = dump(config) + "\n";
    for (const auto& [path, contents] : files_) {
      std::error_code missing;
      usage_if(fs::exists(path, missing), "'", path.string(),
               "' exists, and is not replaced; name another file with --config");
    }
    make_folder(folder());
    for (const auto& [path, contents] : files_) {
      write_file(path, {contents});
    }
    return {{"file", file_.string()}, {"deployment", config}};
  }

 private:
  fs::path folder() const { return fs::absolute(file_).parent_path(); }

  /// A link keeps its own name, since a download cache's files are links to nameless ones.
  std::string from_file(const fs::path& path) const {
    const fs::path whole = fs::absolute(path);
    return (fs::relative(whole.parent_path(), folder()) / whole.filename()).lexically_normal();
  }

  static Json settings_for(const ModelFacts& facts, std::string task, bool has_follower) {
    usage_if(!task.empty() && !kNamesOfTasks.contains(task),
             "--task must be classes, boxes, mask, regions or text");
    Json saved = paddle_settings(facts, task);
    const bool has_before = !saved["before"].is_null();
    if (!saved["after"].is_null()) {
      if (!has_before) {
        saved["before"] = facts.usual_settings(saved["after"].begin().key())["before"];
        notice(text("Paddle's settings have no steps before '", facts.file.string(),
                    "', so it gets the usual ones; check them against the model's own"));
      }
      return saved;
    }
    task = task.empty() ? facts.likely_task(has_follower) : task;
    if (task.empty()) {
      notice(text("'", facts.file.string(), "' is of no kind that Hexrun knows, so it gets no ",
                  has_before ? "'after'" : "processing",
                  "; --task names one for each model, as in regions,text"));
      return has_before ? Json{{"before", saved["before"]}} : Json::object();
    }
    Json usual = facts.usual_settings(task);
    if (has_before) {
      usual["before"] = saved["before"];
    }
    notice(text("the settings for '", facts.file.string(), "' are the usual ones for ", task,
                "; check them against the model's own"));
    return usual;
  }

  void place_words(Json& model, const ModelFacts& facts, bool takes_labels) {
    const bool is_text = model["after"].contains("text");
    const std::string key = is_text ? "dictionary" : "labels";
    Json& after = model["after"].front();
    if (options_.labels && takes_labels) {
      after[key] = from_file(*options_.labels);
      return;
    }
    const std::vector<std::string> words = after.value(key, Json::array());
    usage_if(is_text && words.empty(), "found no dictionary for '", facts.file.string(),
             "'; name its file with --labels");
    if (is_text && !after.contains("space") && facts.output.shape && !facts.output.shape->empty()) {
      after["space"] = facts.output.shape->back() != std::ssize(words) + 1;
    }
    const auto survives_a_file = [](const std::string& word) {
      return !word.empty() && trim(word) == word && word.find('\n') == std::string::npos;
    };
    if (words.empty()) {
      after.erase(key);
    } else if (words.size() > kMostWordsInline && std::ranges::all_of(words, survives_a_file)) {
      const fs::path path = fs::path(file_).replace_extension(text(plain(model["name"]), ".txt"));
      files_[path] = join(words, "\n") + "\n";
      after[key] = path.filename().string();
    }
  }

  const Options& options_;
  Runtime runtime_{options_.runtime};
  fs::path file_;
  Json models_ = Json::array();
  std::map<fs::path, std::string> files_;
};

Outcome init(const Options& options) {
  std::vector<std::string_view> tasks = split(options.task, ',');
  usage_if(tasks.size() > (options.then.empty() ? 1 : 2), "--task names more kinds than models");
  tasks.resize(2);
  Writer writer(options);
  writer.add(options.model, options.loading, trim(tasks[0]));
  if (!options.then.empty()) {
    writer.add(options.then, {}, trim(tasks[1]));
  }
  return {writer.write()};
}

void print(const Json& document) {
  print_line(
      text("Wrote it. Try: hexrun --config ", shell_quoted(document["file"]), " --input FILE"));
}

}  // namespace

Command init_command() {
  return {"init", "Write a deployment file for a model", kInitOptions, init, print};
}

}  // namespace hexrun::cli
