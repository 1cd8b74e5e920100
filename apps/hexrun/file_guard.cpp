#include "file_guard.hpp"

#include <unistd.h>

#include <variant>

#include "deploy/config.hpp"
#include "deploy/schema.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// Files that will be written. Each is known by its inode, or by its resolved path if it is new.
class Outputs {
 public:
  void add(const fs::path& path, std::string_view option) {
    if (is_stream(path)) {
      return;
    }
    const Key key = key_of(path);
    refuse(key, path, "another output");
    outputs_.emplace(key, text("--", option, ": '", path.string(), "'"));
    has_existing_ = has_existing_ || std::holds_alternative<FileId>(key);
  }

  /// `role` is as in "an input".
  void keep_off(const fs::path& path, std::string_view role) const {
    if (!path.empty() && !is_folder(path)) {
      refuse(key_of(path), path, role);
    }
  }

  bool empty() const { return outputs_.empty(); }
  bool has_existing() const { return has_existing_; }

 private:
  using Key = std::variant<FileId, fs::path>;

  static Key key_of(const fs::path& path) {
    const fs::path target = resolved(path);
    const std::optional<FileId> id = id_of(target);
    return id ? Key(*id) : Key(target);
  }

  void refuse(const Key& key, const fs::path& path, std::string_view role) const {
    if (const auto found = outputs_.find(key); found != outputs_.end()) {
      fail(HXR_ERROR_USAGE, found->second, " would replace ", role, ", '", path.string(), "'");
    }
  }

  std::map<Key, std::string> outputs_;
  bool has_existing_ = false;
};

/// A folder that is missing will be made in the nearest that exists.
void check_folder(const fs::path& folder, std::string_view option) {
  fs::path nearest = resolved(folder);
  while (!id_of(nearest) && nearest.has_relative_path()) {
    nearest = nearest.parent_path();
  }
  const std::string what = text("--", option, ": cannot write in '", folder.string(), "': ");
  usage_if(!is_folder(nearest), what, "'", nearest.string(), "' is not a folder");
  if (access(nearest.c_str(), W_OK) != 0) {
    fail(HXR_ERROR_USAGE, what, std::generic_category().message(errno));
  }
}

/// So that a long job is not lost at its end.
void check_file(const fs::path& file, std::string_view option, const Options& options) {
  if (is_stream(file)) {
    return;
  }
  const fs::path folder = resolved(file).parent_path();
  const bool is_made = options.output_dir && resolved(*options.output_dir) == folder;
  const std::string what = text("--", option, ": cannot write '", file.string(), "': ");
  usage_if(is_folder(file) || !file.has_filename(), what, "it is a folder");
  usage_if(!is_made && !is_folder(folder), what, "its folder does not exist");
  if (access(file.c_str(), W_OK) != 0 && errno != ENOENT) {
    fail(HXR_ERROR_USAGE, what, std::generic_category().message(errno));
  }
  check_folder(folder, option);
}

Outputs named_outputs(const Options& options) {
  Outputs outputs;
  const auto add = [&](const char* option, const std::optional<std::string>& file) {
    if (file) {
      check_file(*file, option, options);
      outputs.add(*file, option);
    }
  };
  add("trace", options.trace);
  add("dot", options.dot);
  add("junit", options.junit);
  add("report", options.report);
  add("calibration", options.new_calibration);
  if (options.output_dir) {
    const fs::path folder = *options.output_dir;
    check_folder(folder, "output-dir");
    outputs.add(folder, "output-dir");
    outputs.add(folder / "outputs.json", "output-dir");
  }
  return outputs;
}

/// Names and paths may both hold '=', so every reading of NAME=X is kept safe.
void keep_off_arguments(const Outputs& outputs, const std::vector<std::string>& arguments,
                        std::string_view role) {
  for (const std::string& argument : arguments) {
    outputs.keep_off(argument, role);
    for (size_t at = argument.find('='); at != argument.npos; at = argument.find('=', at + 1)) {
      outputs.keep_off(argument.substr(at + 1), role);
    }
  }
}

void keep_off_named_files(const Outputs& outputs, const Options& options) {
  keep_off_arguments(outputs, options.inputs, "an input");
  keep_off_arguments(outputs, options.expected, "an expected file");
  keep_off_arguments(outputs, options.samples, "a sample");
  outputs.keep_off(options.model, "the model");
  outputs.keep_off(options.loading.params.value_or(""), "the model's weights");
  outputs.keep_off(options.labels.value_or(""), "the labels");
  outputs.keep_off(options.calibration, "the calibration");
  outputs.keep_off(options.config.value_or(""), "the deployment");
  for (const std::string& path : deploy::paths_in(options.deployment)) {
    outputs.keep_off(path, "a file of the deployment");
  }
  outputs.keep_off("/dev/stdout", "what is printed");
  outputs.keep_off("/dev/stderr", "what is printed");
}

void keep_off_model(const Outputs& outputs, const Json& inspection) {
  for (const Json& file : inspection.value("files", Json::array())) {
    outputs.keep_off(file.get<std::string>(), "a file of the model");
  }
}

/// The files that only loading shows: plugins that discovery finds, and the models' weights.
void keep_off_loaded_files(const Outputs& outputs, const Options& options, bool has_own_model) {
  const Runtime runtime(options.runtime);
  const Json plugins = Json::parse(runtime.report("plugins"));
  for (const char* list : {"plugins", "rejected"}) {
    for (const Json& plugin : plugins[list]) {
      outputs.keep_off(plugin["path"].get<std::string>(), "a plugin");
    }
  }
  for (const Json& model : options.config ? options.deployment["models"] : Json::array()) {
    const std::string path = model["path"];
    if (has_own_model && path == options.model) {
      continue;
    }
    Json inspection = Json::object();
    try {
      inspection = Json::parse(Model(runtime, path, deploy::model_options(model)).inspect());
    } catch (const Error&) {
      continue;  // A command that needs this model will say why it cannot be loaded.
    }
    keep_off_model(outputs, inspection);
  }
}

}  // namespace

void guard_files(const Options& options, const Model* model, const FoundFiles& found) {
  Outputs outputs = named_outputs(options);
  for (const fs::path& drawing : found.drawings) {
    outputs.add(drawing, "draw");
  }
  if (outputs.empty()) {
    return;
  }
  // Inspecting takes time, and outputs that are all new can only replace each other.
  if (model != nullptr && (outputs.has_existing() || (options.output_dir && options.trace))) {
    const Json inspection = Json::parse(model->inspect());
    const size_t count =
        inspection.value("outputs", Json()).size() + options.session.fetches.size();
    for (size_t index = 0; options.output_dir && index < count; ++index) {
      outputs.add(fs::path(*options.output_dir) / text(index, ".npy"), "output-dir");
    }
    keep_off_model(outputs, inspection);
  }
  for (const fs::path& input : found.inputs) {
    outputs.keep_off(input, "an input");
  }
  keep_off_named_files(outputs, options);
  if (outputs.has_existing()) {
    keep_off_loaded_files(outputs, options, model != nullptr);
  }
}

}  // namespace hexrun::cli
