#include "init/model_traits.hpp"

#include <yaml-cpp/yaml.h>

#include <protozero/pbf_reader.hpp>

#include "init/paddle_settings.hpp"
#include "lib/io/files.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli::init {
namespace {

constexpr int64_t kTallestLine = 64;

const Json kImageNet{{"mean", {0.485, 0.456, 0.406}}, {"std", {0.229, 0.224, 0.225}}};

std::map<std::string, std::string> onnx_metadata(const std::string& file) {
  enum Field : uint8_t { kKey = 1, kValue = 2, kMetadata = 14 };
  constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;
  std::map<std::string, std::string> metadata;
  for (protozero::pbf_reader model(file); model.next(kMetadata, kBytes);) {
    protozero::pbf_reader key = model.get_message();
    protozero::pbf_reader value = key;
    if (key.next(kKey, kBytes) && value.next(kValue, kBytes)) {
      metadata[key.get_string()] = value.get_string();
    }
  }
  return metadata;
}

int64_t or_else(int64_t extent, int64_t usual) { return is_known(extent) ? extent : usual; }

/// RapidOCR keeps a dictionary as lines, and Ultralytics its labels as a map from numbers.
std::vector<std::string> vocabulary_in(const std::map<std::string, std::string>& metadata) {
  std::vector<std::string> entries;
  if (metadata.contains("character")) {
    const std::string_view all = metadata.at("character");
    for (const std::string_view line : split(all.substr(0, all.find_last_not_of('\n') + 1), '\n')) {
      entries.emplace_back(line);
    }
  } else if (metadata.contains("names")) {
    try {
      for (const auto& [index, name] :
           YAML::Load(metadata.at("names")).as<std::map<int, std::string>>()) {
        entries.push_back(name);
      }
    } catch (const YAML::Exception&) {
      return {};  // Another exporter's use of the key.
    }
  }
  return entries;
}

/// YOLOv8 has its fields before its thousands of candidates.
const char* layout_of_boxes(Dims output) {
  if (output.size() != 3) {
    return "paddle";
  }
  if (is_known(output[1]) && output[1] < or_else(output[2], INT64_MAX)) {
    return "yolov8";
  }
  return output[2] == 6 && or_else(output[1], 0) <= 1000 ? "corners" : "yolov5";
}

}  // namespace

ModelTraits::ModelTraits(const Model& model) {
  const Json report = Json::parse(model.inspect());
  file = report["model"].get<std::string>();
  inputs = deploy::signatures_of(report["inputs"]);
  output = deploy::signatures_of(report["outputs"]).at(0);
  for (const deploy::Signature& input : inputs) {
    const Shape shape = input.shape.value_or(Shape());
    if (picture.empty() && shape.size() == 4 && (shape[1] == 1 || shape[1] == 3 || shape[3] == 3)) {
      picture = shape[1] == 1 || shape[1] == 3 ? shape : Shape{shape[0], 3, shape[1], shape[2]};
    }
  }
  if (report["format"] == "onnx") {
    metadata = onnx_metadata(read_file(file));
  }
}

std::string ModelTraits::likely_task(bool has_follower) const {
  const Shape shape = output.shape.value_or(Shape());
  if (picture.empty()) {
    return "";
  }
  if (inputs.size() > 1) {
    return std::ranges::count(inputs, "scale_factor", &deploy::Signature::name) > 0 ? "boxes" : "";
  }
  if (shape.size() == 2 || (shape.size() == 4 && shape[2] == 1 && shape[3] == 1)) {
    return "classes";
  }
  if (shape.size() == 3) {
    return or_else(picture[2], INT64_MAX) <= kTallestLine ? "text" : "boxes";
  }
  return shape.size() != 4 ? "" : has_follower ? "regions" : "mask";
}

Json ModelTraits::usual_settings(const std::string& task) const {
  const int64_t height = picture.empty() ? HXR_UNKNOWN : picture[2];
  const int64_t width = picture.empty() ? HXR_UNKNOWN : picture[3];
  const bool is_fixed = is_known(height) && is_known(width);
  const bool is_grey = !picture.empty() && picture[1] == 1;
  Json before = is_grey ? Json::object() : kImageNet;
  Json after = Json::object();
  if (task == "classes" && !is_grey) {
    const int64_t side = std::max(or_else(height, 224), or_else(width, 224));
    before["resize"] = {{"mode", "short_side"}, {"size", side * 8 / 7}};
    before["crop"] = {or_else(height, side), or_else(width, side)};
  } else if (task == "boxes") {
    after["layout"] = layout_of_boxes(output.shape.value_or(Shape()));
    const Shape size{or_else(height, 640), or_else(width, 640)};
    if (inputs.size() > 1) {
      before["resize"] = {{"mode", "stretch"}, {"size", size}};
      after["coordinates"] = "original";
    } else {
      before = {{"resize", {{"mode", "letterbox"}, {"size", size}, {"filter", "linear"}}}};
    }
  } else if (task == "text") {
    before = line_settings(or_else(height, 48), 320, width);
  } else if (task != "classes" && !is_fixed) {
    before["resize"] = {{"mode", "long_side"},
                        {"size", 960},
                        {"enlarge", false},
                        {"multiple_of", 32},
                        {"filter", "linear"}};
  }
  if (task == "regions" && !is_grey) {  // PaddleOCR gives blue the mean that ImageNet gives red.
    before.update(
        {{"channels", "bgr"}, {"mean", {0.406, 0.456, 0.485}}, {"std", {0.225, 0.224, 0.229}}});
  } else if (task != "regions") {
    after[task == "text" ? "dictionary" : "labels"] = vocabulary_in(metadata);
  }
  return {{"before", before}, {"after", {{task, after}}}};
}

}  // namespace hexrun::cli::init
