// Draws masks, outlines and captions on a picture.
#include <opencv2/imgproc.hpp>
#include <sstream>

#include "families.hpp"

namespace hexrun::vision {
namespace {

constexpr int kFont = cv::FONT_HERSHEY_SIMPLEX;

/// Each colour is dark enough for white letters.
cv::Vec3b colour_of(int64_t index) {
  static const std::array<cv::Vec3b, 8> palette{{{0, 105, 190},
                                                 {205, 55, 40},
                                                 {0, 135, 85},
                                                 {150, 60, 175},
                                                 {190, 105, 0},
                                                 {0, 130, 145},
                                                 {195, 45, 125},
                                                 {100, 110, 25}}};
  return palette[static_cast<size_t>(index) % palette.size()];
}

void tint(cv::Mat& pixels, std::span<const int32_t> classes) {
  auto* pixel = pixels.ptr<cv::Vec3b>();
  Pacer pacer;
  for (const int32_t index : classes) {
    pacer.stop_if_cancelled_before(1);
    *pixel = index > 0 ? cv::Vec3b((cv::Vec3i(*pixel) + cv::Vec3i(colour_of(index))) / 2) : *pixel;
    ++pixel;
  }
}

/// Draws a caption above the corner, if there is room. The font has only ASCII, and shows '?' for
/// the rest.
void caption(cv::Mat& pixels, const std::string& words, cv::Point corner, const cv::Scalar& colour,
             double scale) {
  const int thickness = std::max(cvRound(1.5 * scale), 1);
  int descent = 0;
  const cv::Size size = cv::getTextSize(words, kFont, scale, thickness, &descent);
  const cv::Point origin(std::max(std::min(corner.x, pixels.cols - size.width), 0),
                         std::max(corner.y - descent, size.height + 1));
  cv::rectangle(pixels, origin + cv::Point(0, descent),
                origin + cv::Point(size.width, -size.height - 1), colour, cv::FILLED);
  cv::putText(pixels, words, origin, kFont, scale, cv::Scalar::all(UINT8_MAX), thickness,
              cv::LINE_AA);
}

Types infer_draw(Node /*node*/, Inputs inputs) {
  const Type picture = checked_picture(inputs[0]);
  require_type(inputs[1], HXR_F32, {HXR_UNKNOWN, 9}, "the outlines");
  require_type(inputs[2], HXR_U8, {HXR_UNKNOWN}, "the captions");
  require_type(inputs[3], HXR_I32, {HXR_UNKNOWN}, "the mask");
  return {picture};
}

void draw(Node /*node*/, Call call) {
  cv::Mat pixels = pixels_of(call.output());
  copy_pixels(pixels_of(call.input(0)), pixels);
  const auto classes = call.input(3).elements<const int32_t>();
  require(classes.empty() || classes.size() == pixels.total(),
          "the mask must have a class for each of the picture's ", pixels.total(),
          " pixels, but has ", classes.size());
  tint(pixels, classes);

  const double scale = std::max(0.4, std::max(pixels.rows, pixels.cols) / 1600.0);
  const auto bytes = call.input(2).elements<const uint8_t>();
  std::istringstream captions({bytes.begin(), bytes.end()});
  for (auto rows = call.input(1).elements<const float>(); !rows.empty(); rows = rows.subspan(9)) {
    sdk::stop_if_cancelled();
    require(
        std::ranges::all_of(rows.first(8), [](float x) { return std::abs(x) <= kMaxPictureSide; }),
        "an outline is out of range: each corner must be within ", kMaxPictureSide,
        " pixels of the origin");
    std::vector<cv::Point> outline;
    for (size_t corner = 0; corner < 4; ++corner) {
      outline.emplace_back(cv::Point2f(rows[2 * corner], rows[2 * corner + 1]));
    }
    const cv::Scalar colour = colour_of(cvRound(rows[8]));
    cv::polylines(pixels, outline, true, colour, cvRound(3 * scale), cv::LINE_AA);
    if (std::string words; std::getline(captions, words, '\0') && !words.empty()) {
      caption(pixels, words, outline[0], colour, scale);
    }
  }
}

}  // namespace

Ops drawing_ops() { return {{.name = "draw", .inputs = 4, .infer = infer_draw, .run = draw}}; }

}  // namespace hexrun::vision
