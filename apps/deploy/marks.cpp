#include "deploy/marks.hpp"

#include <cmath>

namespace hexrun::deploy {

std::array<float, 8> corners_of(const Json& place) {
  if (place.contains("box")) {
    const auto [left, top, right, bottom] = place["box"].get<std::array<float, 4>>();
    return {left, top, right, top, right, bottom, left, bottom};
  }
  std::array<float, 8> corners{};
  for (size_t i = 0; i < corners.size(); ++i) {
    corners[i] = place.at("corners").at(i / 2).at(i % 2);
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

Marks::Marks(const Json& results, const TensorView& pixels) {
  const auto add = [&](const std::array<float, 8>& corners, float colour, std::string words) {
    outlines.insert(outlines.end(), corners.begin(), corners.end());
    outlines.push_back(colour);
    std::erase(words, '\0');
    captions += words + '\0';
  };
  std::vector<std::string> about_the_whole;
  for (const Json& result : results) {
    if (const std::string words = caption_of(result); !words.empty()) {
      about_the_whole.push_back(words);
    } else if (result.is_array()) {
      for (const Json& place : result) {
        add(corners_of(place), place.value("class", 0.0F), caption_of(place));
      }
    } else if (const Json runs = result.value("runs", Json()); runs.is_array()) {
      mask.clear();
      for (size_t i = 0; i + 1 < runs.size(); i += 2) {
        require(runs[i + 1] <= pixels.size() / 3 - std::ssize(mask),
                "the mask is of another picture");
        mask.insert(mask.end(), runs[i + 1].get<size_t>(), runs[i].get<int32_t>());
      }
    }
  }
  if (!about_the_whole.empty()) {
    add({}, 0, join(about_the_whole, ", "));
  }
}

}  // namespace hexrun::deploy
