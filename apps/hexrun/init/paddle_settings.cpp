#include "init/paddle_settings.hpp"

#include "text/files.hpp"

namespace hexrun::cli {
namespace {

Json settings_of(const YAML::Node& document, const ModelFacts& facts, const std::string& task) {
  require(document.IsMap(), "it holds no settings");
  PaddleFile file{facts, Keys("the file", document)};
  file.is_paddlex = Keys("Global", file.top.node("Global")).has("model_name");
  // These tune Paddle's own engine, or tell how the model was trained and exported.
  file.top.pass_over({"Hpi", "mode", "metric", "min_subgraph_size", "use_dynamic_shape",
                      "use_python_inference", "export_onnx", "export_eb"});
  Json settings;
  settings["before"] = paddle_before(file);
  settings["after"] = paddle_after(file, task);
  file.top.finish();
  return settings;
}

}  // namespace

Json paddle_settings(const ModelFacts& facts, const std::string& task) {
  for (const char* name : {"inference.yml", "infer_cfg.yml"}) {
    const std::filesystem::path path = facts.file.parent_path() / name;
    try {
      if (std::filesystem::exists(path)) {
        return settings_of(YAML::Load(read_file(path)), facts, task);
      }
    } catch (const std::runtime_error& error) {
      fail(HXR_ERROR_INVALID, "cannot use '", path.string(), "': ", error.what());
    }
  }
  return {{"before", nullptr}, {"after", nullptr}};
}

}  // namespace hexrun::cli
