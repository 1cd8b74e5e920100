#include "init/paddle_settings.hpp"

#include <yaml-cpp/yaml.h>

#include <set>

#include "hexrun/tensor.hpp"
#include "text/display.hpp"
#include "text/files.hpp"
#include "text/parsing.hpp"

namespace hexrun::cli {
namespace {

using Yaml = const YAML::Node&;
using Words = std::vector<std::string>;

/// Null if it is missing, even from something that is no map.
YAML::Node member(Yaml map, const char* key) {
  return map.IsMap() && map[key] ? map[key] : YAML::Node();
}

template <class T>
T value_of(Yaml map, const char* key, T fallback) {
  return member(map, key).IsNull() ? std::move(fallback) : map[key].as<T>();
}

Shape sizes_of(Yaml sizes) {
  return sizes.IsSequence() ? sizes.as<Shape>() : Shape{sizes.as<int64_t>()};
}

/// Paddle resizes with OpenCV, whose codes these are, unless a step asks for Pillow.
Json resize_of(Yaml step, const char* mode, const Json& size) {
  static const std::map<std::string, const char*> filters{{"0", "nearest"}, {"nearest", "nearest"},
                                                          {"2", "cubic"},   {"bicubic", "cubic"},
                                                          {"3", "area"},    {"area", "area"}};
  const auto code = value_of(step, "interp", value_of<std::string>(step, "interpolation", ""));
  const char* filter = filters.contains(code) ? filters.at(code) : "linear";
  const bool is_pillows = value_of<std::string>(step, "backend", "") == "pil";
  return {{"mode", mode}, {"size", size}, {"filter", is_pillows ? "antialias" : filter}};
}

void resize_for_text(Yaml step, Json& before) {
  if (!member(step, "image_shape").IsNull()) {
    before["resize"] = resize_of(step, "stretch", sizes_of(step["image_shape"]));
    return;
  }
  const bool is_long = !member(step, "resize_long").IsNull();
  const auto limit = value_of<std::string>(step, "limit_type", is_long ? "max" : "min");
  if (limit == "min") {
    notice("Paddle enlarges small pages only; this deployment gives every page that shorter side");
  }
  before["resize"] =
      resize_of(step, limit == "min" ? "short_side" : "long_side",
                value_of(step, "resize_long", value_of(step, "limit_side_len", 736)));
  before["resize"].update({{"enlarge", limit != "max"}, {"multiple_of", 32}});
}

void resize_line(Yaml step, Json& before) {
  const Shape shape = sizes_of(step["image_shape"]);
  require(shape.size() == 3, "image_shape must have three numbers");
  before.update(line_settings(shape[1], shape[2]));
}

void resize_for_classes(Yaml step, Json& before) {
  before["resize"] = member(step, "resize_short").IsNull()
                         ? resize_of(step, "stretch", sizes_of(step["size"]))
                         : resize_of(step, "short_side", step["resize_short"].as<int64_t>());
}

/// An older file has one `target_size`, and a `max_size` if the proportions are kept.
void resize_for_boxes(Yaml step, Json& before) {
  const Shape size = sizes_of(step["target_size"]);
  require(!size.empty(), "target_size is empty");
  const int64_t longest = value_of<int64_t>(step, "max_size", 0);
  if (value_of(step, "keep_ratio", longest > 0)) {
    before["resize"] = resize_of(step, "short_side", std::ranges::min(size));
    before["resize"]["limit"] = std::max(longest, std::ranges::max(size));
  } else {
    before["resize"] = resize_of(step, "stretch", size);
  }
}

/// A `scale` is a number, or a quotient such as `1./255.`.
void normalize(Yaml step, Json& before) {
  const auto given = value_of<std::string>(step, "scale", "");
  const std::vector<std::string_view> terms = split(given, '/');
  double white = value_of(step, "is_scale", true) ? 1 : UINT8_MAX;
  if (!given.empty()) {
    white = UINT8_MAX * parse_number<double>(terms[0]) /
            (terms.size() > 1 ? parse_number<double>(terms[1]) : 1);
  }
  before["white"] = white;
  if (value_of<std::string>(step, "norm_type", "") == "none") {
    return;
  }
  for (const char* key : {"mean", "std"}) {
    auto values = step[key].as<std::vector<double>>();
    if (before.value("channels", "rgb") == "bgr") {
      std::ranges::reverse(values);  // Paddle lists them in the channels' order.
    }
    before[key] = values;
  }
}

void add_step(const std::string& name, Yaml step, Json& before) {
  static const std::map<std::string, void (*)(Yaml, Json&)> steps{
      {"DetResizeForTest", resize_for_text},
      {"RecResizeImg", resize_line},
      {"ClsResizeImg", resize_line},
      {"ResizeImage", resize_for_classes},
      {"Resize", resize_for_boxes},
      {"NormalizeImage", normalize},
      {"Normalize", normalize}};
  static const std::set<std::string> needless{"ToCHWImage", "KeepKeys", "Permute", "DecodeImage"};
  if (value_of<std::string>(step, "img_mode", "") == "BGR" || value_of(step, "to_bgr", false) ||
      !value_of(step, "to_rgb", true)) {
    before["channels"] = "bgr";
  }
  if (steps.contains(name)) {
    steps.at(name)(step, before);
  } else if (name == "CropImage") {
    before["crop"] = sizes_of(step["size"]);
  } else if (name == "PadStride") {
    before["pad_to_multiple"] = std::max(step["stride"].as<int64_t>(), int64_t{1});
  } else if (name == "LetterBoxResize") {
    before["resize"] = resize_of(step, "letterbox", sizes_of(step["target_size"]));
  } else if (!needless.contains(name) && !name.ends_with("LabelEncode")) {
    notice(text("Hexrun has no step '", name, "', so the deployment leaves it out"));
  }
}

Json after_of(Yaml file) {
  const YAML::Node post = member(file, "PostProcess");
  const auto name = value_of<std::string>(post, "name", "");
  if (name == "DBPostProcess") {
    return {{"regions",
             {{"threshold", value_of(post, "thresh", 0.3)},
              {"least_score", value_of(post, "box_thresh", 0.6)},
              {"unclip", value_of(post, "unclip_ratio", 1.5)},
              {"limit", value_of(post, "max_candidates", 1000)}}}};
  }
  if (name == "CTCLabelDecode") {
    return {{"text", {{"dictionary", value_of(post, "character_dict", Words())}}}};
  }
  if (const YAML::Node top = member(post, "Topk"); top.IsMap()) {
    return {
        {"classes",
         {{"top", value_of(top, "topk", 5)}, {"labels", value_of(top, "label_list", Words())}}}};
  }
  if (member(file, "arch").IsScalar()) {
    return {{"boxes",
             {{"layout", "paddle"},
              {"coordinates", "original"},
              {"threshold", value_of(file, "draw_threshold", 0.5)},
              {"labels", value_of(file, "label_list", Words())}}}};
  }
  return {};
}

Json settings_of(Yaml file) {
  Json before = Json::object();
  for (const YAML::Node& entry : member(member(file, "PreProcess"), "transform_ops")) {
    for (const auto& step : entry) {
      add_step(step.first.as<std::string>(), step.second, before);
    }
  }
  for (const YAML::Node& step : member(file, "Preprocess")) {
    add_step(step["type"].as<std::string>(), step, before);
  }
  return {{"before", before}, {"after", after_of(file)}};
}

}  // namespace

Json line_settings(int64_t height, int64_t least_width) {
  return {{"resize", {{"mode", "height"}, {"size", height}, {"limit", 3200}, {"filter", "linear"}}},
          {"channels", "bgr"},
          {"mean", 0.5},
          {"std", 0.5},
          {"pad_to", {height, least_width}}};
}

Json paddle_settings(const std::filesystem::path& folder) {
  for (const char* name : {"inference.yml", "infer_cfg.yml"}) {
    try {
      if (std::filesystem::exists(folder / name)) {
        return settings_of(YAML::Load(read_file(folder / name)));
      }
    } catch (const std::runtime_error& error) {
      fail(HXR_ERROR_INVALID, "cannot read '", (folder / name).string(), "': ", error.what());
    }
  }
  return {};
}

}  // namespace hexrun::cli
