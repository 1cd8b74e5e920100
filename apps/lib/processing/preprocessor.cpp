#include "lib/processing/preprocessor.hpp"

#include <cmath>

#include "lib/deployment/schema.hpp"
#include "lib/tensors/array.hpp"
#include "lib/text/names.hpp"

namespace hexrun::deploy {
namespace {

/// The layout of the input that takes the picture: NCHW, NHWC, CHW or HWC.
struct PictureLayout {
  explicit PictureLayout(const TensorView& input) {
    const Shape shape = input.has_rank() ? input.copy_shape() : Shape(4, HXR_UNKNOWN);
    require(shape.size() == 3 || shape.size() == 4,
            "a picture needs an input of rank 3 or 4, but the input is ", input);
    const Dims last = Dims(shape).last(3);
    const auto holds_colours = [](int64_t extent) { return extent == 1 || extent == 3; };
    has_batch = shape.size() == 4;
    channels_last = holds_colours(last[2]) && !holds_colours(last[0]);
    const int64_t channels = last[channels_last ? 2 : 0];
    require(holds_colours(channels) || !is_known(channels),
            "a picture has 1 or 3 channels, but the input is ", input);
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
Json default_resize(const Json& before, const PictureLayout& layout) {
  if (before.contains("crop") || (!is_known(layout.height) && !is_known(layout.width))) {
    return {{"mode", "keep"}};
  }
  if (!is_known(layout.height) || !is_known(layout.width)) {
    return {{"mode", is_known(layout.height) ? "height" : "width"},
            {"size", std::max(layout.height, layout.width)}};
  }
  return {{"mode", "stretch"}, {"size", {layout.height, layout.width}}};
}

/// The values of `settings` are strings, booleans, integers and lists of integers.
sdk::Attributes attributes_of(const Json& settings) {
  sdk::Attributes attributes;
  for (const auto& [key, value] : settings.items()) {
    if (value.is_string()) {
      attributes.emplace_back(key, value.get<std::string>());
    } else if (value.is_boolean()) {
      attributes.emplace_back(key, value.get<bool>());
    } else {
      attributes.emplace_back(key, list_of<int64_t>(value));
    }
  }
  return attributes;
}

/// The crop is a part of the resize, which then computes only what is kept.
sdk::Attributes resize_attributes(const Json& before, const PictureLayout& layout) {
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

/// A number or a list of them, rounded to f32, in which pixels are normalised.
std::vector<double> f32_list(const Json& given) {
  const std::vector<float> values = list_of<float>(given);
  return {values.begin(), values.end()};
}

sdk::Attributes normalize_attributes(const Json& before, const PictureLayout& layout,
                                     hxr_dtype dtype) {
  const Shape pad_to = list_of<int64_t>(before.value("pad_to", Json(1)));
  return {{"channels", layout.is_grey ? "grey" : before["channels"].get<std::string>()},
          {"channels_last", int64_t{layout.channels_last}},
          {"white", static_cast<float>(white_of(before, dtype))},
          {"mean", f32_list(before["mean"])},
          {"std", f32_list(before["std"])},
          {"pad_to", Shape{pad_to.front(), pad_to.back()}},
          {"pad_value", f32_list(before.value("pad_value", Json(0)))},
          {"pad_to_multiple", before.value("pad_to_multiple", int64_t{1})}};
}

/// Checks that black and white are within an integer type's range once they are normalised.
void require_pixels_fit(const Json& before, hxr_dtype dtype) {
  const std::vector<double> means = list_of<double>(before["mean"]);
  const std::vector<double> deviations = list_of<double>(before["std"]);
  for (size_t colour = 0; colour < 3; ++colour) {
    for (const double level : {0.0, white_of(before, dtype)}) {
      const std::array value{(level - means[colour % means.size()]) /
                             deviations[colour % deviations.size()]};
      require(std::abs(to_doubles(from_doubles(dtype, {}, value).view())[0] - value[0]) <= 0.5,
              "the normalised pixels do not fit ", name_of(dtype),
              "; bring them into range with 'white' and 'mean', as with a mean of 128 for i8");
    }
  }
}

/// Which output of `vision.paddle_inputs` an input takes, if it tells a Paddle detector the size of
/// the picture.
std::optional<size_t> paddle_size_output_for(const Port& input) {
  enum Output : uint8_t { kImShape, kScaleFactor, kImInfo, kOriginalShape };
  if (input.tensor.dtype != HXR_F32 || input.tensor.rank != 2) {
    return std::nullopt;
  }
  if (input.name == "im_shape") {
    return input.tensor.dims[1] == 3 ? kOriginalShape : kImShape;
  }
  if (input.name == "scale_factor") {
    return kScaleFactor;
  }
  return input.name == "im_info" ? std::optional<size_t>(kImInfo) : std::nullopt;
}

/// The index of the input that `before` names, or else of the first that could take a picture.
size_t picture_input(const Json& before, const std::vector<Port>& inputs) {
  require(!inputs.empty(), "the model has no input");
  if (before.contains("input")) {
    return find_name(before["input"].get<std::string>(), names_of(inputs), HXR_ERROR_USAGE,
                     "the model has no input");
  }
  const auto found = std::ranges::find_if(
      inputs, [](const Port& port) { return port.tensor.rank > 2 || !port.tensor.has_rank(); });
  return found != inputs.end() ? found - inputs.begin() : 0;
}

std::vector<size_t> inputs_given_by_picture(const Json& before, const std::vector<Port>& inputs) {
  std::vector indices{picture_input(before, inputs)};
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (paddle_size_output_for(inputs[index])) {
      indices.push_back(index);
    }
  }
  return indices;
}

/// The graph's outputs are a tensor for each of `indices`, and then the frame.
GraphBuilder preprocessing_graph(const Json& given, const std::vector<Port>& inputs,
                                 std::span<const size_t> indices) {
  const Json before =
      completed(given.is_null() ? Json::object() : given, "", "/definitions/before");
  const TensorView& type = inputs[indices[0]].tensor;
  const PictureLayout layout(type);

  GraphBuilder graph;
  const std::string pixels = graph.input(kPixelsInput.name, kPixelsInput.dtype, kPixelsInput.shape);
  const GraphBuilder::Names resized =
      add_vision_node(graph, "resize", {pixels}, 2, resize_attributes(before, layout));
  const GraphBuilder::Names normalized = add_vision_node(
      graph, "normalize", resized, 2, normalize_attributes(before, layout, type.dtype));
  std::string tensor = normalized[0];
  const std::string& frame = normalized[1];
  if (!layout.has_batch) {
    tensor = graph.op("squeeze", {tensor}, {{"axes", Shape{0}}});
  }
  if (!is_float(type.dtype)) {
    require_pixels_fit(before, type.dtype);
    tensor = graph.op("round_away", {tensor});
  }
  if (type.dtype != HXR_F32) {
    tensor = graph.op("cast", {tensor}, {{"to", int64_t{type.dtype}}});
  }
  graph.output(tensor);

  const GraphBuilder::Names sizes = add_vision_node(graph, "paddle_inputs", {frame}, 4);
  for (const size_t index : indices.subspan(1)) {
    graph.output(sizes[*paddle_size_output_for(inputs[index])]);
  }
  graph.output(frame);
  return graph;
}

}  // namespace

Preprocessor::Preprocessor(const ProcessingRuntime& processing, const Json& before,
                           const std::vector<Port>& inputs)
    : num_inputs_(inputs.size()),
      input_indices_(inputs_given_by_picture(before, inputs)),
      graph_(processing, preprocessing_graph(before, inputs, input_indices_)) {}

Preprocessed Preprocessor::run(const TensorView& pixels, const Cancelled& cancelled) const {
  Preprocessed prepared{graph_.run({pixels}, cancelled), std::vector<TensorView>(num_inputs_)};
  for (size_t i = 0; i < input_indices_.size(); ++i) {
    prepared.inputs[input_indices_[i]] = prepared.storage[i].tensor;
  }
  prepared.frame = prepared.storage[input_indices_.size()].tensor;
  return prepared;
}

}  // namespace hexrun::deploy
