#include "outputs/file_guard.hpp"

#include <unistd.h>

#include <variant>

#include "lib/deployment/schema.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {
namespace {

namespace fs = std::filesystem;

/// Files that will be written. Each is known by its inode, or by its resolved path if it is new.
class PlannedOutputs {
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

  /// Throws if an output would replace this file. `role` is such as "an input".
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

/// Checks now that the file can be written, so that a long job is not lost at its end.
void check_file(const fs::path& file, std::string_view option,
                const std::optional<std::string>& output_dir) {
  if (is_stream(file)) {
    return;
  }
  const fs::path folder = resolved(file).parent_path();
  const bool is_made = output_dir && resolved(*output_dir) == folder;
  const std::string what = text("--", option, ": cannot write '", file.string(), "': ");
  usage_if(is_folder(file) || !file.has_filename(), what,
           "the path is a folder, but a file is expected");
  usage_if(!is_made && !is_folder(folder), what, "the folder does not exist; make it first");
  if (access(file.c_str(), W_OK) != 0 && errno != ENOENT) {
    fail(HXR_ERROR_USAGE, what, std::generic_category().message(errno));
  }
  check_folder(folder, option);
}

PlannedOutputs named_outputs(const Arguments& arguments) {
  const std::optional<std::string> output_dir = arguments.find("output-dir");
  PlannedOutputs outputs;
  for (const Arguments::Given& given : arguments.given()) {
    if (given.option->writes) {
      const auto file = given.value.get<std::string>();
      check_file(file, given.option->flag, output_dir);
      outputs.add(file, given.option->flag);
    }
  }
  if (output_dir) {
    const fs::path folder = *output_dir;
    check_folder(folder, "output-dir");
    outputs.add(folder, "output-dir");
    outputs.add(folder / "outputs.json", "output-dir");
  }
  return outputs;
}

/// Names and paths may both hold '=', so every way to split a NAME=X is kept safe.
void keep_off_option_files(const PlannedOutputs& outputs, const Arguments::Given& given) {
  const std::string_view role = given.option->reads;
  const bool may_have_name = given.option->is_repeatable;
  for (const std::string& value : list_of<std::string>(given.value)) {
    outputs.keep_off(value, role);
    for (size_t at = value.find('='); may_have_name && at != value.npos;
         at = value.find('=', at + 1)) {
      outputs.keep_off(value.substr(at + 1), role);
    }
  }
}

void keep_off_named_files(const PlannedOutputs& outputs, const Arguments& arguments,
                          const Settings& settings) {
  for (const Arguments::Given& given : arguments.given()) {
    if (!given.option->reads.empty()) {
      keep_off_option_files(outputs, given);
    }
  }
  outputs.keep_off(settings.model().path, "the model");
  for (const std::string& path : deploy::paths_in(settings.document)) {
    outputs.keep_off(path, "a file of the deployment");
  }
  outputs.keep_off("/dev/stdout", "what is printed");
  outputs.keep_off("/dev/stderr", "what is printed");
}

void keep_off_model(const PlannedOutputs& outputs, const Json& inspection) {
  for (const Json& file : inspection.value("files", Json::array())) {
    outputs.keep_off(file.get<std::string>(), "a file of the model");
  }
}

/// The files that only loading shows: plugins that discovery finds, and the models' weights.
void keep_off_loaded_files(const PlannedOutputs& outputs, const Settings& settings,
                           bool has_own_model) {
  const Runtime runtime(settings.deployment.runtime);
  const Json plugins = Json::parse(runtime.report("plugins"));
  for (const char* list : {"plugins", "rejected"}) {
    for (const Json& plugin : plugins[list]) {
      outputs.keep_off(plugin["path"].get<std::string>(), "a plugin");
    }
  }
  if (!settings.file) {
    return;
  }
  for (const deploy::ModelConfig& model : settings.deployment.models) {
    if (has_own_model && model.path == settings.model().path) {
      continue;
    }
    Json inspection = Json::object();
    try {
      inspection = Json::parse(Model(runtime, model.path, model.loading).inspect());
    } catch (const Error&) {
      continue;  // A command that needs this model will say why it cannot be loaded.
    }
    keep_off_model(outputs, inspection);
  }
}

}  // namespace

void guard_files(const Arguments& arguments, const Settings& settings, const Model* model,
                 const FoundFiles& found) {
  PlannedOutputs outputs = named_outputs(arguments);
  for (const fs::path& drawing : found.drawings) {
    outputs.add(drawing, "draw");
  }
  for (const fs::path& file : found.step_outputs) {
    outputs.add(file, "output-dir");
  }
  if (outputs.empty()) {
    return;
  }
  const std::optional<std::string> output_dir = arguments.find("output-dir");
  // Inspecting takes time, and outputs that are all new can only replace each other.
  if (model != nullptr && (outputs.has_existing() || (output_dir && arguments.has("trace")))) {
    const Json inspection = Json::parse(model->inspect());
    const size_t count =
        inspection.value("outputs", Json()).size() + arguments.list("fetch").size();
    for (size_t index = 0; output_dir && index < count; ++index) {
      outputs.add(fs::path(*output_dir) / text(index, ".npy"), "output-dir");
    }
    keep_off_model(outputs, inspection);
  }
  for (const fs::path& input : found.inputs) {
    outputs.keep_off(input, "an input");
  }
  keep_off_named_files(outputs, arguments, settings);
  if (outputs.has_existing()) {
    keep_off_loaded_files(outputs, settings, model != nullptr);
  }
}

}  // namespace hexrun::cli
