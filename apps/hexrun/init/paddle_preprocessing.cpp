// Turns Paddle's pre-processing operators into a deployment's `before`.
#include "hexrun/limits.hpp"
#include "init/paddle_settings.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli::init {
namespace {

using Colours = std::vector<double>;
using Filters = std::map<std::string, const char*>;

/// By the libraries' codes, and by the names that PaddleClas and PaddleX give them.
const Filters kOpenCvFilters{{"0", "nearest"},     {"nearest", "nearest"}, {"1", "linear"},
                             {"linear", "linear"}, {"bilinear", "linear"}, {"2", "cubic"},
                             {"bicubic", "cubic"}, {"3", "area"},          {"area", "area"},
                             {"4", "lanczos"},     {"lanczos", "lanczos"}, {"lanczos4", "lanczos"}};
const Filters kPillowFilters{
    {"0", "pillow_nearest"},       {"nearest", "pillow_nearest"},  {"1", "pillow_lanczos"},
    {"lanczos", "pillow_lanczos"}, {"lanczos4", "pillow_lanczos"}, {"2", "antialias"},
    {"bilinear", "antialias"},     {"3", "pillow_bicubic"},        {"bicubic", "pillow_bicubic"},
    {"4", "pillow_box"},           {"box", "pillow_box"},          {"5", "pillow_hamming"},
    {"hamming", "pillow_hamming"}};

/// A deployment does each of these once at most, and in this order.
enum class Phase : uint8_t { kStart, kResize, kCrop, kPad, kPadToMultiple };

/// The `before` that the operators so far add up to.
struct Preprocessing {
  void enter(Phase next, const PaddleKeys& step) {
    require(next > phase && (next > Phase::kCrop || !is_normalized), "Hexrun cannot do ",
            step.name(), " so late: it resizes, crops, normalises and pads, once each");
    phase = next;
  }

  void resize(const PaddleKeys& step, Json settings) {
    enter(Phase::kResize, step);
    before["resize"] = std::move(settings);
  }

  /// Paddle lists colours in the order that the channels have at that step.
  Colours red_first(Colours colours) const {
    if (is_bgr.value_or(false)) {
      std::ranges::reverse(colours);
    }
    return colours;
  }

  const PaddleFile& file;
  Json before = Json::object();
  Phase phase = Phase::kStart;
  bool is_normalized = false;
  std::optional<bool> is_bgr;
};

std::string lower_case(std::string word) {
  std::ranges::transform(word, word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word;
}

const char* filter_of(PaddleKeys& step, const char* key, bool is_pillows, const char* otherwise) {
  const Filters& filters = is_pillows ? kPillowFilters : kOpenCvFilters;
  const auto found = filters.find(lower_case(step.get<std::string>(key, otherwise)));
  if (found == filters.end()) {
    step.refuse(key);
  }
  return found->second;
}

Shape width_first(PaddleKeys& step, const char* key) {
  const Shape size = step.repeated<int64_t>(key, 2);
  return {size[1], size[0]};
}

void decode(PaddleKeys& step, Preprocessing& preprocessing) {
  const auto mode = step.get<std::string>("img_mode", "RGB");
  if (mode != "RGB" && mode != "BGR") {
    step.refuse("img_mode");
  }
  preprocessing.is_bgr = !step.get("to_rgb", true) || mode == "BGR";
  step.expect("channel_first", false);
  step.expect("ignore_orientation", false);
  step.ignore({"to_np", "backend"});
}

/// The model's input decides where the channels go.
void permute(PaddleKeys& step, Preprocessing& preprocessing) {
  if (step.get("to_bgr", false)) {
    preprocessing.is_bgr = !preprocessing.is_bgr.value_or(false);
  }
  step.ignore({"channel_first"});
}

/// PaddleOCR's operator has three kinds of size. PaddleX takes `resize_long` for an upper limit.
void resize_page(PaddleKeys& step, Preprocessing& preprocessing) {
  constexpr int kMultiple = 32;
  Json resize{{"mode", "long_side"}, {"filter", "linear"}, {"multiple_of", kMultiple}};
  if (step.has("image_shape")) {
    const Shape size = step.repeated<int64_t>("image_shape", 2);
    if (!step.get("keep_ratio", false)) {
      resize = {{"mode", "stretch"}, {"size", size}, {"filter", "linear"}};
    } else if (size[0] % kMultiple == 0) {
      resize.update({{"mode", "height"},
                     {"size", size[0]},
                     {"round_up_within", kMaxPictureSide},
                     {"multiple_rounding", "up"}});
    } else {
      step.refuse("image_shape");
    }
  } else if (step.has("resize_long") && !step.has("limit_side_len") &&
             !preprocessing.file.is_paddlex) {
    resize.update({{"size", step.get<int64_t>("resize_long")},
                   {"rounding", "down"},
                   {"multiple_of", 128},
                   {"multiple_rounding", "up"}});
  } else {
    const bool is_long = step.has("resize_long") && !step.has("limit_side_len");
    const auto limit = step.get<std::string>("limit_type", is_long ? "max" : "min");
    resize.update({{"size", step.get("limit_side_len", step.get("resize_long", 736))},
                   {"rounding", "down"},
                   {"limit", step.get("max_side_limit", 4000)}});
    if (limit == "min") {
      resize.update({{"mode", "short_side"}, {"shrink", false}});
    } else if (limit == "max") {
      resize["enlarge"] = false;
    } else if (limit != "resize_long") {
      step.refuse("limit_type");
    }
  }
  resize["pad_tiny_to"] = kMultiple;
  // Paddle's operator also passes over those that the kind of size has no use for.
  step.ignore({"keep_ratio", "limit_side_len", "limit_type", "max_side_limit", "resize_long"});
  preprocessing.resize(step, resize);
}

/// These steps also normalise and pad. Only the recogniser's lets a line grow past its width.
void resize_line(PaddleKeys& step, Preprocessing& preprocessing) {
  const Shape shape = step.repeated<int64_t>("image_shape", 3);
  const Shape& input = preprocessing.file.traits.picture;
  const bool may_grow = step.name() == "RecResizeImg";
  Json line = line_settings(shape[1], shape[2],
                            !may_grow ? shape[2] : (input.empty() ? HXR_UNKNOWN : input[3]));
  if (step.name() != "ClsResizeImg" && !step.get("padding", true)) {
    line["resize"] = {{"mode", "stretch"}, {"size", {shape[1], shape[2]}}, {"filter", "linear"}};
  }
  step.ignore({"infer_mode", "eval_mode", "character_dict_path"});
  preprocessing.resize(step, line["resize"]);
  preprocessing.enter(Phase::kPad, step);
  preprocessing.is_normalized = true;
  preprocessing.is_bgr = preprocessing.is_bgr.value_or(true);
  line.erase("channels");
  preprocessing.before.update(line);
}

void resize_for_classes(PaddleKeys& step, Preprocessing& preprocessing) {
  const std::string backend = lower_case(step.get<std::string>("backend", "cv2"));
  if (backend != "cv2" && backend != "pil") {
    step.refuse("backend");
  }
  const auto side = step.get<int64_t>("resize_short", 0);
  Json resize = side > 0 ? Json{{"mode", "short_side"}, {"size", side}, {"rounding", "nearest"}}
                         : Json{{"mode", "stretch"}, {"size", width_first(step, "size")}};
  resize["filter"] = filter_of(step, "interpolation", backend == "pil", "bilinear");
  step.ignore({"size", "return_numpy"});
  preprocessing.resize(step, resize);
}

/// PaddleOCR's has a `size`. An older detector's has one `target_size`, and a `max_size` that is 0
/// unless the proportions are kept.
void resize_for_boxes(PaddleKeys& step, Preprocessing& preprocessing) {
  if (step.has("size")) {
    preprocessing.resize(
        step,
        {{"mode", "stretch"}, {"size", step.repeated<int64_t>("size", 2)}, {"filter", "linear"}});
    return;
  }
  const bool is_paddlex = preprocessing.file.is_paddlex;
  const bool is_older = step.has("max_size");
  const Shape size = step.repeated<int64_t>("target_size", 2);
  const auto longest = step.get("max_size", std::ranges::max(size));
  const bool is_pillows = !step.get("use_cv2", true);
  Json resize{{"mode", "stretch"}, {"size", size}};
  if (step.get("keep_ratio", is_older ? longest > 0 : !is_paddlex)) {
    resize = {{"mode", "short_side"},
              {"size", std::ranges::min(size)},
              {"limit", longest},
              {"rounding", "nearest"},
              {"exact_scale", !is_paddlex && !is_pillows}};
  } else {
    step.ignore({"image_shape"});  // With the proportions kept, it would pad.
  }
  resize["filter"] = filter_of(step, "interp", is_pillows, is_paddlex ? "2" : "1");
  preprocessing.resize(step, resize);
}

void letterbox(PaddleKeys& step, Preprocessing& preprocessing) {
  preprocessing.resize(step, {{"mode", "letterbox"},
                              {"size", step.repeated<int64_t>("target_size", 2)},
                              {"filter", "area"},
                              {"fill", 128}});
}

void crop(PaddleKeys& step, Preprocessing& preprocessing) {
  preprocessing.enter(Phase::kCrop, step);
  preprocessing.before["crop"] = step.has("size") ? width_first(step, "size") : Shape{224, 224};
}

/// A `scale` is a number, or a quotient such as `1./255.`.
double white_of(PaddleKeys& step) {
  const bool is_scaled = step.get("is_scale", true);
  if (!step.has("scale")) {
    return is_scaled ? 1 : UINT8_MAX;
  }
  const auto given = step.get<std::string>("scale");
  const std::vector<std::string_view> terms = split(given, '/');
  const auto term = [&](size_t index) {
    return in_context([&] { return parse_number<double>(terms[index]); }, "the scale of ",
                      step.name());
  };
  const double white = UINT8_MAX * term(0) / (terms.size() > 1 ? term(1) : 1);
  if (terms.size() > 2 || !std::isfinite(white)) {
    step.refuse("scale");
  }
  return white;
}

void normalize(PaddleKeys& step, Preprocessing& preprocessing) {
  require(!preprocessing.is_normalized && preprocessing.phase < Phase::kPadToMultiple,
          "Hexrun cannot do ", step.name(),
          " so late: it normalises once, and before it pads to a multiple");
  preprocessing.is_normalized = true;
  const auto kind = step.get<std::string>("norm_type", "mean_std");
  if (kind != "mean_std" && kind != "none") {
    step.refuse("norm_type");
  }
  const auto colours = [&](const char* key, const Colours& image_nets, double none) {
    const Colours given = step.has(key) ? step.repeated<double>(key, 3) : image_nets;
    return kind == "none" ? Colours(3, none) : preprocessing.red_first(given);
  };
  const double white = white_of(step);
  const Colours mean = colours("mean", {0.485, 0.456, 0.406}, 0);
  const Colours deviation = colours("std", {0.229, 0.224, 0.225}, 1);
  Json& before = preprocessing.before;
  before.update({{"white", white}, {"mean", mean}, {"std", deviation}});
  for (size_t colour = 0; before.contains("pad_value") && colour < 3; ++colour) {
    Json& fill = before["pad_value"][colour];
    fill = (fill.get<double>() * white / UINT8_MAX - mean[colour]) / deviation[colour];
  }
  step.expect("channel_num", 3);
  // These say where the channels are, and the input's type, which the model tells too.
  step.ignore({"order", "is_channel_first", "output_fp16"});
}

void pad_to_multiple(PaddleKeys& step, Preprocessing& preprocessing, int64_t multiple) {
  if (multiple > 1) {
    preprocessing.enter(Phase::kPadToMultiple, step);
    preprocessing.before["pad_to_multiple"] = multiple;
  }
}

void pad_stride(PaddleKeys& step, Preprocessing& preprocessing) {
  pad_to_multiple(step, preprocessing, step.get("stride", preprocessing.file.is_paddlex ? 32 : 0));
}

/// PaddleDetection's fills with grey, and PaddleOCR's with 0.
void pad(PaddleKeys& step, Preprocessing& preprocessing) {
  const bool is_detectors = preprocessing.file.top.has("Preprocess");
  if (!is_detectors && !step.has("size")) {
    pad_to_multiple(step, preprocessing, step.get("size_div", 32));
    return;
  }
  preprocessing.enter(Phase::kPad, step);
  const double usual = !is_detectors ? 0 : (preprocessing.file.is_paddlex ? 127.5 : 114);
  preprocessing.before["pad_to"] = step.repeated<int64_t>("size", 2);
  preprocessing.before["pad_value"] = preprocessing.red_first(
      step.has("fill_value") ? step.repeated<double>("fill_value", 3) : Colours(3, usual));
  step.ignore({"size_div"});
}

void add_step(const std::string& name, const YAML::Node& keys, Preprocessing& preprocessing) {
  static const std::map<std::string, void (*)(PaddleKeys&, Preprocessing&)> steps{
      {"ClsResizeImg", resize_line},
      {"CropImage", crop},
      {"Decode", decode},
      {"DecodeImage", decode},
      {"DetResizeForTest", resize_page},
      {"LetterBoxResize", letterbox},
      {"Normalize", normalize},
      {"NormalizeImage", normalize},
      {"Pad", pad},
      {"PadStride", pad_stride},
      {"Permute", permute},
      {"RecResizeImg", resize_line},
      {"Resize", resize_for_boxes},
      {"ResizeImage", resize_for_classes},
      {"SVTRRecResizeImg", resize_line},
      {"ToCHWImage", permute}};
  if (name == "KeepKeys" || name.ends_with("LabelEncode")) {
    return;  // They prepare the right answers, for training.
  }
  require(steps.contains(name), "Hexrun has no step '", name, "'");
  PaddleKeys step(name, keys);
  step.ignore({"type"});
  steps.at(name)(step, preprocessing);
  step.finish();
}

YAML::Node list_in(PaddleKeys& keys, const char* key) {
  const YAML::Node list = keys.node(key);
  require(list.IsSequence() || list.IsNull(), key, " must be a list of steps");
  return list;
}

}  // namespace

Json line_settings(int64_t height, int64_t least_width, int64_t models_width) {
  constexpr int64_t kWidestLine = 3200;
  const int64_t width = is_known(models_width) ? models_width : least_width;
  return {{"resize",
           {{"mode", "height"},
            {"size", height},
            {"limit", is_known(models_width) ? width : std::max(kWidestLine, width)},
            {"rounding", "down"},
            {"round_up_within", width},
            {"filter", "linear"}}},
          {"channels", "bgr"},
          {"mean", 0.5},
          {"std", 0.5},
          {"pad_to", {height, width}}};
}

Json paddle_preprocessing(PaddleFile& file) {
  const bool has_steps = file.top.has("PreProcess") || file.top.has("Preprocess");
  Preprocessing preprocessing{file};
  PaddleKeys section("PreProcess", file.top.node("PreProcess"));
  for (const YAML::Node& entry : list_in(section, "transform_ops")) {
    require(entry.IsMap(), "each of transform_ops must be a step's name, a colon and its keys");
    for (const auto& step : entry) {
      add_step(step.first.as<std::string>(), step.second, preprocessing);
    }
  }
  section.finish();
  for (const YAML::Node& step : list_in(file.top, "Preprocess")) {
    add_step(PaddleKeys("a step of Preprocess", step).get<std::string>("type"), step,
             preprocessing);
  }
  if (preprocessing.is_bgr.value_or(false)) {
    preprocessing.before["channels"] = "bgr";
  }
  if (!preprocessing.is_normalized) {
    preprocessing.before["white"] = UINT8_MAX;
  }
  return has_steps ? preprocessing.before : Json();
}

}  // namespace hexrun::cli::init
