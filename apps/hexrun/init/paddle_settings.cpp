#include "init/paddle_settings.hpp"

#include "lib/io/files.hpp"

namespace hexrun::cli::init {
namespace {

Json settings_of(const YAML::Node& document, const ModelTraits& traits, const std::string& task) {
  require(document.IsMap(), "the file holds no settings; a YAML map is expected");
  PaddleFile file{traits, PaddleKeys("the file", document)};
  file.is_paddlex = PaddleKeys("Global", file.top.node("Global")).has("model_name");
  // These tune Paddle's own engine, or tell how the model was trained and exported.
  file.top.ignore({"Hpi", "mode", "metric", "min_subgraph_size", "use_dynamic_shape",
                   "use_python_inference", "export_onnx", "export_eb"});
  Json settings;
  settings["before"] = paddle_preprocessing(file);
  settings["after"] = paddle_postprocessing(file, task);
  file.top.finish();
  return settings;
}

}  // namespace

Json paddle_settings(const ModelTraits& traits, const std::string& task) {
  for (const char* name : {"inference.yml", "infer_cfg.yml"}) {
    const std::filesystem::path path = traits.file.parent_path() / name;
    try {
      if (std::filesystem::exists(path)) {
        return settings_of(YAML::Load(read_file(path)), traits, task);
      }
    } catch (const std::runtime_error& error) {
      fail(HXR_ERROR_INVALID, "cannot use '", path.string(), "': ", error.what());
    }
  }
  return {{"before", nullptr}, {"after", nullptr}};
}

}  // namespace hexrun::cli::init
