// Turns Paddle's post-processing operator into a deployment's `after`.
#include "init/paddle_settings.hpp"
#include "text/console.hpp"

namespace hexrun::cli::init {
namespace {

using Strings = std::vector<std::string>;

/// Paddle gives every box or class that passes its threshold.
constexpr int64_t kAll = 1'000'000;

Json regions(PaddleKeys& step, const PaddleFile& file) {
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

Json ctc_text(PaddleKeys& step, const PaddleFile& /*file*/) {
  Json settings{{"dictionary", step.get("character_dict", Strings())}};
  if (step.has("use_space_char")) {
    settings["space"] = step.get<bool>("use_space_char");
  }
  step.ignore({"character_dict_path"});  // With no dictionary, `init` asks for its file.
  return settings;
}

/// A file of labels is named as it was on the machine that trained the model.
Strings labels_of(PaddleKeys& step) {
  if (step.has("class_id_map_file") && !step.has("label_list")) {
    notice(text("the class_id_map_file of ", step.name(), " is not read; --labels names a file ",
                "with a label on each line"));
  }
  step.ignore({"class_id_map_file", "delimiter"});
  return step.get("label_list", Strings());
}

Json top_classes(PaddleKeys& step, const PaddleFile& /*file*/) {
  return {{"top", step.get("topk", 1)}, {"labels", labels_of(step)}};
}

/// Paddle compares the output itself with the threshold.
Json multi_label_classes(PaddleKeys& step, const PaddleFile& /*file*/) {
  return {{"top", kAll},
          {"threshold", step.get("threshold", 0.5)},
          {"activation", "none"},
          {"labels", labels_of(step)}};
}

Json boxes(PaddleKeys& top, const PaddleFile& file) {
  static const std::set<std::string> others{"HRNet", "HigherHRNet", "SOLOv2"};
  const Shape shape = file.traits.output.shape.value_or(Shape());
  const bool is_raw =
      shape.size() == 3 || (shape.size() == 2 && is_known(shape[1]) && shape[1] != 6);
  const auto kind = top.get<std::string>("arch");
  require(!is_raw && !others.contains(kind), "Hexrun cannot follow 'arch: ", kind,
          "': the model's first output is not rows of a class, a score and an upright box");
  top.expect("mask", false);
  top.expect("with_lmk", false);
  top.expect("layout_nms", false);
  // The model has applied these itself, since it gives finished boxes.
  top.ignore({"NMS", "fpn_stride", "with_background"});
  return {{"layout", "paddle"},
          {"coordinates", "original"},
          {"threshold", top.get("draw_threshold", 0.5)},
          {"limit", kAll},
          {"labels", top.get("label_list", Strings())}};
}

struct Reader {
  const char* kind;
  Json (*read)(PaddleKeys&, const PaddleFile&);
};

const std::map<std::string, Reader> kReaders{
    {"CTCLabelDecode", {"text", ctc_text}},
    {"ClsPostProcess", {"classes", top_classes}},
    {"DBPostProcess", {"regions", regions}},
    {"DistillationCTCLabelDecode", {"text", ctc_text}},
    {"DistillationDBPostProcess", {"regions", regions}},
    {"MultiLabelThreshOutput", {"classes", multi_label_classes}},
    {"Topk", {"classes", top_classes}}};

/// PaddleOCR names its step by a key, and PaddleClas makes the name a key. Empty if there is none.
std::optional<PaddleKeys> step_in(const YAML::Node& node) {
  PaddleKeys section("PostProcess", node);
  if (section.has("name")) {
    return PaddleKeys(section.get<std::string>("name"), node);
  }
  Strings names = section.names();
  std::erase(names, "main_indicator");
  std::erase(names, "SavePreLabel");  // It only copies the pictures into folders.
  require(names.size() <= 1, "Hexrun takes one step of PostProcess, not ", join(names));
  return names.empty() ? std::nullopt : std::optional(PaddleKeys(names[0], section.node(names[0])));
}

Json replaced(const std::string& name, const std::string& task) {
  notice(text("--task ", task, " takes the place of Paddle's ", name));
  return {};
}

}  // namespace

Json paddle_postprocessing(PaddleFile& file, const std::string& task) {
  std::optional<PaddleKeys> step = step_in(file.top.node("PostProcess"));
  if (!step && !file.top.has("arch")) {
    return {};
  }
  if (!step && (task.empty() || task == "boxes")) {
    return {{"boxes", boxes(file.top, file)}};
  }
  if (!step) {
    file.top.ignore({"arch", "draw_threshold", "label_list", "mask", "NMS", "fpn_stride"});
    return replaced("boxes", task);
  }
  const auto reader = kReaders.find(step->name());
  if (!task.empty() && (reader == kReaders.end() || task != reader->second.kind)) {
    return replaced(step->name(), task);
  }
  require(reader != kReaders.end(), "Hexrun has no step '", step->name(),
          "'; --task names a kind to use in its place");
  // The last three choose among the networks and heads of training, of which one is exported.
  step->ignore({"name", "key", "model_name", "multi_head"});
  const Json settings = reader->second.read(*step, file);
  step->finish();
  return {{reader->second.kind, settings}};
}

}  // namespace hexrun::cli::init
