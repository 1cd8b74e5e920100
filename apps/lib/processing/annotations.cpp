#include "lib/processing/annotations.hpp"

#include <cmath>

namespace hexrun::deploy {
namespace {

/// An outline is four corners and the index of a colour.
constexpr int64_t kOutlineFields = 9;

/// The operands of `vision.draw`.
struct Annotations {
  void add_outline(const std::array<float, 8>& corners, float colour, std::string caption) {
    outlines.insert(outlines.end(), corners.begin(), corners.end());
    outlines.push_back(colour);
    std::erase(caption, '\0');
    captions += caption + '\0';
  }

  /// `runs` is a run-length encoding: a class and a number of pixels, over and over.
  void set_mask(const Json& runs, int64_t num_pixels) {
    mask.clear();
    for (size_t i = 0; i + 1 < runs.size(); i += 2) {
      require(runs[i + 1] <= num_pixels - std::ssize(mask), "the mask has more than the picture's ",
              num_pixels, " pixels, so it is of another picture");
      mask.insert(mask.end(), runs[i + 1].get<size_t>(), runs[i].get<int32_t>());
    }
  }

  std::vector<float> outlines;
  std::string captions;  ///< One for each outline, and each ends in NUL.
  std::vector<int32_t> mask;
};

Annotations annotations_of(const Json& results, int64_t num_pixels) {
  Annotations annotations;
  std::vector<std::string> picture_captions;
  for (const Json& result : results) {
    if (const std::string caption = caption_of(result); !caption.empty()) {
      picture_captions.push_back(caption);
    } else if (result.is_array()) {
      for (const Json& detection : result) {
        annotations.add_outline(corners_of(detection), detection.value("class", 0.0F),
                                caption_of(detection));
      }
    } else if (const Json runs = result.value("runs", Json()); runs.is_array()) {
      annotations.set_mask(runs, num_pixels);
    }
  }
  if (!picture_captions.empty()) {
    annotations.add_outline({}, 0, join(picture_captions, ", "));
  }
  return annotations;
}

GraphBuilder drawing_graph() {
  GraphBuilder graph;
  const GraphBuilder::Names operands{
      graph.input(kPixelsInput.name, kPixelsInput.dtype, kPixelsInput.shape),
      graph.input("outlines", HXR_F32, Shape{HXR_UNKNOWN, kOutlineFields}),
      graph.input("captions", HXR_U8, Shape{HXR_UNKNOWN}),
      graph.input("mask", HXR_I32, Shape{HXR_UNKNOWN})};
  const GraphBuilder::Names drawn = add_vision_node(graph, "draw", operands, 1);
  graph.output(add_vision_node(graph, "encode", drawn, 1)[0]);
  return graph;
}

}  // namespace

std::array<float, 8> corners_of(const Json& detection) {
  if (detection.contains("box")) {
    const auto [left, top, right, bottom] = detection["box"].get<std::array<float, 4>>();
    return {left, top, right, top, right, bottom, left, bottom};
  }
  std::array<float, 8> corners{};
  for (size_t i = 0; i < corners.size(); ++i) {
    corners[i] = detection.at("corners").at(i / 2).at(i % 2);
  }
  return corners;
}

std::string caption_of(const Json& result) {
  if (result.is_array()) {
    return !result.empty() && result[0].contains("probability") ? caption_of(result[0]) : "";
  }
  std::vector<std::string> parts;
  if (result.value("text", Json()).is_string()) {
    parts.push_back(result["text"]);
  } else if (result.value("class", Json()).is_number()) {
    const Json& label = result.at("label");
    parts.push_back(label.is_null() ? result["class"].dump() : label.get<std::string>());
    if (const Json share = result.value("probability", result.at("score")); share.is_number()) {
      parts.push_back(text(std::lround(100 * share.get<double>()), "%"));
    }
  }
  if (result.contains("box") || result.contains("corners")) {
    for (const Json& inner : result.value("results", Json::object())) {
      parts.push_back(caption_of(inner));
    }
  }
  std::erase(parts, "");
  return join(parts, " ");
}

Annotator::Annotator(const ProcessingRuntime& processing) : graph_(processing, drawing_graph()) {}

std::string Annotator::draw(const TensorView& pixels, const Json& results,
                            const Cancelled& cancelled) const {
  const Annotations annotations = annotations_of(results, pixels.size() / 3);
  const Shape outlines{std::ssize(annotations.outlines) / kOutlineFields, kOutlineFields};
  const Shape captions{std::ssize(annotations.captions)};
  const Shape mask{std::ssize(annotations.mask)};
  const Result png = graph_.run({pixels,
                                 {HXR_F32, outlines, annotations.outlines.data()},
                                 {HXR_U8, captions, annotations.captions.data()},
                                 {HXR_I32, mask, annotations.mask.data()}},
                                cancelled);
  return {static_cast<const char*>(png[0].tensor.data), png[0].tensor.bytes()};
}

}  // namespace hexrun::deploy
