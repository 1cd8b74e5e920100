#include "deploy/preparation.hpp"

#include <cmath>

#include "internal/suggestion.hpp"

namespace hexrun::deploy {
namespace {

/// Which of an input's axes are which. Any before them are of extent 1.
struct Layout {
  explicit Layout(const TensorView& input) {
    const Shape shape = input.has_rank() ? input.copy_shape() : Shape(4, HXR_UNKNOWN);
    require(shape.size() == 3 || shape.size() == 4, "a picture does not suit an input of ", input);
    const Dims last = Dims(shape).last(3);
    const auto holds_colours = [](int64_t extent) { return extent == 1 || extent == 3; };
    has_batch = shape.size() == 4;
    channels_last = holds_colours(last[2]) && !holds_colours(last[0]);
    const int64_t channels = last[channels_last ? 2 : 0];
    require(holds_colours(channels) || !is_known(channels),
            "a picture has 1 or 3 channels, which does not suit an input of ", input);
    // [batch, height, width] is one grey picture, and not three.
    is_grey = channels == 1 || (!has_batch && !is_known(channels));
    height = last[channels_last ? 0 : 1];
    width = last[channels_last ? 1 : 2];
  }

  bool has_batch;
  bool channels_last;
  bool is_grey;
  int64_t height;
  int64_t width;
};

/// An extent that the model leaves open keeps the picture's proportions.
Json default_resize(const Json& before, const Layout& layout) {
  if (before.contains("crop") || (!is_known(layout.height) && !is_known(layout.width))) {
    return {{"mode", "keep"}};
  }
  if (!is_known(layout.height) || !is_known(layout.width)) {
    return {{"mode", is_known(layout.height) ? "height" : "width"},
            {"size", std::max(layout.height, layout.width)}};
  }
  return {{"mode", "stretch"}, {"size", {layout.height, layout.width}}};
}

/// The crop is a part of the resize, which then computes only what is kept.
std::vector<Attribute> resize_attributes(const Json& before, const Layout& layout) {
  Json resize = before.value("resize", default_resize(before, layout));
  resize.emplace("filter", "antialias");
  if (before.contains("crop")) {
    resize["crop"] = before["crop"];
  }
  return attributes_of(resize);
}

double white_of(const Json& before, hxr_dtype dtype) {
  return before.value("white", is_float(dtype) ? 1.0 : UINT8_MAX);
}

std::vector<Attribute> normalize_attributes(const Json& before, const Layout& layout,
                                            hxr_dtype dtype) {
  const Shape least = list_of<int64_t>(before.value("pad_to", Json(1)));
  return {{"channels", layout.is_grey ? "grey" : before["channels"].get<std::string>()},
          {"channels_last", int64_t{layout.channels_last}},
          {"white", white_of(before, dtype)},
          {"mean", list_of<double>(before["mean"])},
          {"std", list_of<double>(before["std"])},
          {"pad_to", Shape{least.front(), least.back()}},
          {"pad_value", list_of<double>(before.value("pad_value", Json(0)))},
          {"pad_to_multiple", before.value("pad_to_multiple", int64_t{1})}};
}

void require_pixels_fit(const Json& before, hxr_dtype dtype) {
  const std::vector<double> means = list_of<double>(before["mean"]);
  const std::vector<double> deviations = list_of<double>(before["std"]);
  for (size_t colour = 0; colour < 3; ++colour) {
    for (const double level : {0.0, white_of(before, dtype)}) {
      const std::array value{(level - means[colour % means.size()]) /
                             deviations[colour % deviations.size()]};
      require(std::abs(to_doubles(from_doubles(dtype, {}, value).view())[0] - value[0]) <= 0.5,
              "its pixels do not fit ", name_of(dtype),
              "; bring them into range with the white and the mean, as with a mean of 128 for i8");
    }
  }
}

/// The output of `paddle_inputs` that an input wants, or nothing.
std::string paddle_input_for(const Port& input) {
  if (input.tensor.dtype != HXR_F32 || input.tensor.rank != 2) {
    return "";
  }
  if (input.name == "im_shape") {
    return input.tensor.dims[1] == 3 ? "original_shape" : "im_shape";
  }
  return input.name == "scale_factor" || input.name == "im_info" ? std::string(input.name) : "";
}

std::vector<size_t> places_of(const Json& before, const std::vector<Port>& inputs) {
  std::vector places{picture_input(before, inputs)};
  for (size_t place = 0; place < inputs.size(); ++place) {
    if (!paddle_input_for(inputs[place]).empty()) {
      places.push_back(place);
    }
  }
  return places;
}

Sketch sketch_of(const Json& before, const std::vector<Port>& inputs,
                 std::span<const size_t> places) {
  const TensorView& type = inputs[places[0]].tensor;
  const Layout layout(type);
  Sketch sketch{{kPixels}};
  Names last{kPixels.name};  // The picture, and its frame once it has one.
  const auto then = [&](const std::string& op, size_t count, std::vector<Attribute> attributes) {
    Names made{op, op + " frame"};
    made.resize(count);
    Names read = last;
    read.resize(std::min(count, last.size()));
    sketch.nodes.emplace_back(op, read, made, std::move(attributes));
    last.resize(2);
    std::ranges::copy(made, last.begin());
  };
  then("vision.resize", 2, resize_attributes(before, layout));
  then("vision.normalize", 2, normalize_attributes(before, layout, type.dtype));
  if (!layout.has_batch) {
    then("squeeze", 1, {{"axes", Shape{0}}});
  }
  if (!is_float(type.dtype)) {
    require_pixels_fit(before, type.dtype);
    then("round_away", 1, {});
  }
  if (type.dtype != HXR_F32) {
    then("cast", 1, {{"to", int64_t{type.dtype}}});
  }
  sketch.nodes.emplace_back("vision.paddle_inputs", Names{last[1]},
                            Names{"im_shape", "scale_factor", "im_info", "original_shape"});
  sketch.outputs.push_back(last[0]);
  for (const size_t place : places.subspan(1)) {
    sketch.outputs.push_back(paddle_input_for(inputs[place]));
  }
  sketch.outputs.push_back(last[1]);
  return sketch;
}

}  // namespace

size_t picture_input(const Json& before, const std::vector<Port>& inputs) {
  require(!inputs.empty(), "the model has no input");
  if (!before.contains("input")) {
    const auto could_be = [](const Port& port) {
      return port.tensor.rank > 2 || !port.tensor.has_rank();
    };
    const auto found = std::ranges::find_if(inputs, could_be);
    return found != inputs.end() ? found - inputs.begin() : 0;
  }
  const std::string name = before["input"];
  std::vector<std::string> names;
  for (const Port& port : inputs) {
    if (names.emplace_back(port.name) == name) {
      return names.size() - 1;
    }
  }
  fail(HXR_ERROR_USAGE, "the model has no input '", name, "'", suggestion(name, names));
}

Preparation::Preparation(const Vision& vision, const Json& before, const std::vector<Port>& inputs)
    : places_(places_of(before, inputs)), steps_(vision, sketch_of(before, inputs, places_)) {}

}  // namespace hexrun::deploy
