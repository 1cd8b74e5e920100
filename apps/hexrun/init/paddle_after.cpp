// Turns Paddle's step after a model into a deployment's `after`.
#include "init/paddle_settings.hpp"
#include "text/display.hpp"

namespace hexrun::cli {
namespace {

using Words = std::vector<std::string>;

/// Paddle gives every box or class that passes its threshold.
constexpr int64_t kAll = 1'000'000;

Json regions(Keys& step, const PaddleFile& file) {
  const auto scoring = step.get<std::string>("score_mode", "fast");
  if (scoring != "fast" && scoring != "slow") {
    step.refuse("score_mode");
  }
  step.expect<std::string>("box_type", "quad");
  const int64_t candidates = step.get("max_candidates", 1000);
  return {{"threshold", step.get("thresh", 0.3)},
          {"dilate", step.get("use_dilation", false)},
          {"candidates", candidates},
          {"score_over", scoring == "fast" ? "box" : "outline"},
          {"least_score", step.get("box_thresh", file.is_paddlex ? 0.6 : 0.7)},
          {"unclip", step.get("unclip_ratio", 2.0)},
          {"limit", candidates}};
}

Json line(Keys& step, const PaddleFile& /*file*/) {
  Json settings{{"dictionary", step.get("character_dict", Words())}};
  if (step.has("use_space_char")) {
    settings["space"] = step.get<bool>("use_space_char");
  }
  step.pass_over({"character_dict_path"});  // With no dictionary, `init` asks for its file.
  return settings;
}

/// A file of labels is named as it was on the machine that trained the model.
Words labels_of(Keys& step) {
  if (step.has("class_id_map_file") && !step.has("label_list")) {
    notice(text("the class_id_map_file of ", step.name(), " is not read; --labels names a file ",
                "with a label on each line"));
  }
  step.pass_over({"class_id_map_file", "delimiter"});
  return step.get("label_list", Words());
}

Json best_classes(Keys& step, const PaddleFile& /*file*/) {
  return {{"top", step.get("topk", 1)}, {"labels", labels_of(step)}};
}

/// Paddle compares the output itself with the threshold.
Json likely_classes(Keys& step, const PaddleFile& /*file*/) {
  return {{"top", kAll},
          {"threshold", step.get("threshold", 0.5)},
          {"activation", "none"},
          {"labels", labels_of(step)}};
}

Json boxes(Keys& top, const PaddleFile& file) {
  static const std::set<std::string> others{"HRNet", "HigherHRNet", "SOLOv2"};
  const Shape shape = file.facts.output.shape.value_or(Shape());
  const bool is_raw =
      shape.size() == 3 || (shape.size() == 2 && is_known(shape[1]) && shape[1] != 6);
  const auto kind = top.get<std::string>("arch");
  require(!is_raw && !others.contains(kind), "Hexrun cannot follow 'arch: ", kind,
          "': the model's first output is not rows of a class, a score and an upright box");
  top.expect("mask", false);
  top.expect("with_lmk", false);
  top.expect("layout_nms", false);
  // The model has applied these itself, since it gives finished boxes.
  top.pass_over({"NMS", "fpn_stride", "with_background"});
  return {{"layout", "paddle"},
          {"coordinates", "original"},
          {"threshold", top.get("draw_threshold", 0.5)},
          {"limit", kAll},
          {"labels", top.get("label_list", Words())}};
}

struct Reader {
  const char* kind;
  Json (*read)(Keys&, const PaddleFile&);
};

const std::map<std::string, Reader> kReaders{
    {"CTCLabelDecode", {"text", line}},
    {"ClsPostProcess", {"classes", best_classes}},
    {"DBPostProcess", {"regions", regions}},
    {"DistillationCTCLabelDecode", {"text", line}},
    {"DistillationDBPostProcess", {"regions", regions}},
    {"MultiLabelThreshOutput", {"classes", likely_classes}},
    {"Topk", {"classes", best_classes}}};

/// PaddleOCR names its step by a key, and PaddleClas makes the name a key. Empty if there is none.
std::optional<Keys> step_in(const YAML::Node& node) {
  Keys section("PostProcess", node);
  if (section.has("name")) {
    return Keys(section.get<std::string>("name"), node);
  }
  Words names = section.names();
  std::erase(names, "main_indicator");
  std::erase(names, "SavePreLabel");  // It only copies the pictures into folders.
  require(names.size() <= 1, "Hexrun takes one step of PostProcess, not ", join(names));
  return names.empty() ? std::nullopt : std::optional(Keys(names[0], section.node(names[0])));
}

Json replaced(const std::string& name, const std::string& task) {
  notice(text("--task ", task, " takes the place of Paddle's ", name));
  return {};
}

}  // namespace

Json paddle_after(PaddleFile& file, const std::string& task) {
  std::optional<Keys> step = step_in(file.top.node("PostProcess"));
  if (!step && !file.top.has("arch")) {
    return {};
  }
  if (!step && (task.empty() || task == "boxes")) {
    return {{"boxes", boxes(file.top, file)}};
  }
  if (!step) {
    file.top.pass_over({"arch", "draw_threshold", "label_list", "mask", "NMS", "fpn_stride"});
    return replaced("boxes", task);
  }
  const auto reader = kReaders.find(step->name());
  if (!task.empty() && (reader == kReaders.end() || task != reader->second.kind)) {
    return replaced(step->name(), task);
  }
  require(reader != kReaders.end(), "Hexrun has no step '", step->name(),
          "'; --task names a kind to use in its place");
  // The last three choose among the networks and heads of training, of which one is exported.
  step->pass_over({"name", "key", "model_name", "multi_head"});
  const Json settings = reader->second.read(*step, file);
  step->finish();
  return {{reader->second.kind, settings}};
}

}  // namespace hexrun::cli
