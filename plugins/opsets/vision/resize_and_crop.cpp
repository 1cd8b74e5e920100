// `resize`, `crop` and `cut_out`: the size rules of torchvision, YOLO's letterbox and PaddleOCR,
// the centre crop, and the perspective crop of a quadrilateral.
#include <opencv2/imgproc.hpp>

#include "resampling.hpp"

namespace hexrun::vision {
namespace {

enum class Mode : uint8_t { kKeep, kStretch, kShortSide, kLongSide, kHeight, kWidth, kLetterbox };

/// Where a resized picture lies on its canvas, and which part of the canvas is kept.
struct Placement {
  cv::Rect picture;
  cv::Rect kept;
  double exact_scale = 0;
};

cv::Size size_in(Node node, const char* name) {
  const Dims size = node.ints(name);
  require(size.size() == 1 || size.size() == 2, "'", name, "' must be one number or two, but is ",
          size);
  return size_of(size.front(), size.back());
}

cv::Rect centred(cv::Size inner, cv::Size outer) {
  return {{(outer.width - inner.width) / 2, (outer.height - inner.height) / 2}, inner};
}

cv::Rect crop_of(cv::Size crop, cv::Size picture) {
  require(crop.height <= picture.height && crop.width <= picture.width, "a crop of ", crop.height,
          "x", crop.width, " is larger than the picture, which is ", picture.height, "x",
          picture.width, " by then");
  return centred(crop, picture);
}

int side_in(Node node, const char* name, int otherwise) {
  return node.integer(name, 0) == 0 ? otherwise : size_in(node, name).height;
}

/// A size, and the scale that it is the rounding of.
struct Scaled {
  int longer() const { return std::max(size.height, size.width); }

  cv::Size size;
  double scale = 1;
};

bool rounds_to_nearest(Node node) {
  return node.has("rounding") && node.choice<int>("rounding", {"down", "nearest"}) == 1;
}

/// With no `rounding`, the exact quotient rounds down, as torchvision's does. With one, the scale
/// is a double first, as in Paddle's Python, so a whole product may come out just short.
Scaled scaled(Node node, cv::Size size, int to, int from) {
  const double scale = 1.0 * to / from;
  const auto side = [&](int given) {
    if (!node.has("rounding")) {
      return std::max(static_cast<int>(int64_t{given} * to / from), 1);
    }
    return std::max(rounds_to_nearest(node) ? cvRound(given * scale) : cvFloor(given * scale), 1);
  };
  return {{side(size.width), side(size.height)}, scale};
}

/// For `short_side` and `long_side`: `side` is the one that is to become `wanted`.
Scaled fitted(Node node, cv::Size original, int side, int wanted) {
  const int limit = side_in(node, "limit", INT_MAX);
  const bool stays = wanted > side ? !node.flag("enlarge", true) : !node.flag("shrink", true);
  const Scaled whole{original};
  const Scaled result = stays ? whole : scaled(node, original, wanted, side);
  if (result.longer() <= limit) {
    return result;
  }
  // PaddleOCR, which rounds down, limits the size that it has rounded.
  const Scaled& base = node.has("rounding") && !rounds_to_nearest(node) ? result : whole;
  return scaled(node, base.size, limit, base.longer());
}

/// For `height` and `width`: the other side, where `side` is to become `wanted`.
int free_side(Node node, int other, int side, int wanted) {
  const double exact = wanted * (1.0 * other / side);
  int result = std::max(other * wanted / side, 1);
  if (cvCeil(exact) <= side_in(node, "round_up_within", 0)) {
    result = cvCeil(exact);
  } else if (node.has("rounding")) {
    result = std::max(rounds_to_nearest(node) ? cvRound(exact) : cvFloor(exact), 1);
  }
  return std::min(result, side_in(node, "limit", INT_MAX));
}

cv::Size to_multiple(Node node, cv::Size size) {
  const int multiple = side_in(node, "multiple_of", 1);
  const bool goes_up = node.has("multiple_rounding") &&
                       node.choice<int>("multiple_rounding", {"nearest", "up"}) == 1;
  const auto rounded = [&](double side) {
    return std::max(goes_up ? cvCeil(side / multiple) : cvRound(side / multiple), 1) * multiple;
  };
  return {rounded(size.width), rounded(size.height)};
}

/// The size after `pad_tiny_to`.
cv::Size padded_size(Node node, cv::Size size) {
  const int least = side_in(node, "pad_tiny_to", 0);
  return size.height + size.width < 2 * least
             ? cv::Size(std::max(size.width, least), std::max(size.height, least))
             : size;
}

Placement placement_of(Node node, cv::Size original) {
  const auto mode = node.choice<Mode>(
      "mode", {"keep", "stretch", "short_side", "long_side", "height", "width", "letterbox"});
  const auto [width, height] = original;
  const cv::Size given = mode == Mode::kKeep ? original : size_in(node, "size");
  Scaled result{given};
  if (mode == Mode::kShortSide || mode == Mode::kLongSide) {
    const int side = mode == Mode::kLongSide ? std::max(height, width) : std::min(height, width);
    result = fitted(node, original, side, given.height);
  } else if (mode == Mode::kHeight) {
    result.size.width = free_side(node, width, height, given.height);
  } else if (mode == Mode::kWidth) {
    result.size.height = free_side(node, height, width, given.width);
  } else if (mode == Mode::kLetterbox) {
    const double scale = std::min(1.0 * given.height / height, 1.0 * given.width / width);
    result.size = {std::max(cvRound(width * scale), 1), std::max(cvRound(height * scale), 1)};
  }
  const cv::Size canvas = mode == Mode::kLetterbox ? given : to_multiple(node, result.size);
  const cv::Size size = mode == Mode::kLetterbox ? result.size : canvas;
  const bool is_exact =
      node.flag("exact_scale") &&
      size == cv::Size(cvRound(width * result.scale), cvRound(height * result.scale));
  return {centred(size, canvas), crop_of(node.has("crop") ? size_in(node, "crop") : canvas, canvas),
          is_exact ? result.scale : 0};
}

Types infer_resize(Node node, Inputs inputs) {
  const Shape shape = checked_picture(inputs[0]).shape;
  if (!all_known(shape)) {
    return {picture_type(), Frame::type()};
  }
  const cv::Rect kept = placement_of(node, padded_size(node, size_of(shape[0], shape[1]))).kept;
  return {picture_type(kept.height, kept.width), Frame::type()};
}

void resize(Node node, Call call) {
  const cv::Mat original = pixels_of(call.input(0));
  cv::Mat from = original;
  if (const cv::Size more = padded_size(node, from.size()) - from.size(); more != cv::Size()) {
    cv::copyMakeBorder(original, from, 0, more.height, 0, more.width, cv::BORDER_CONSTANT);
  }
  const cv::Mat to = pixels_of(call.output(0));
  const auto [picture, kept, exact_scale] = placement_of(node, from.size());
  const cv::Rect shown = picture & kept;
  if (shown != kept) {
    const cv::Scalar fill = cv::Scalar::all(node.integer("fill", 114));
    for_each_band(to.size(), [&](cv::Range rows) { to.rowRange(rows) = fill; });
  }
  const auto filter = node.choice<Filter>(
      "filter", {"nearest", "linear", "cubic", "area", "lanczos", "pillow_nearest", "pillow_box",
                 "antialias", "pillow_hamming", "pillow_bicubic", "pillow_lanczos"});
  if (!shown.empty()) {
    resample(from, {picture.size(), filter, exact_scale}, shown.tl() - picture.tl(),
             to(shown - kept.tl()));
  }
  const cv::Point2f ratio(1.0F * picture.width / from.cols, 1.0F * picture.height / from.rows);
  const cv::Point2f scale = exact_scale > 0 ? cv::Point2f(exact_scale, exact_scale) : ratio;
  Frame{original.size(), kept.size(), scale, picture.tl() - kept.tl()}.store(call.output(1));
}

Types infer_crop(Node node, Inputs inputs) {
  const Shape shape = checked_picture(inputs[0]).shape;
  Frame::check(inputs[1]);
  const cv::Size size = size_in(node, "size");
  if (all_known(shape)) {
    crop_of(size, size_of(shape[0], shape[1]));
  }
  return {picture_type(size.height, size.width), Frame::type()};
}

void crop(Node /*node*/, Call call) {
  const cv::Mat from = pixels_of(call.input(0));
  const cv::Mat to = pixels_of(call.output(0));
  const cv::Rect kept = centred(to.size(), from.size());
  copy_pixels(from(kept), to);
  Frame frame = Frame::of(call.input(1));
  frame.current = to.size();
  frame.offset -= cv::Point2f(kept.tl());
  frame.store(call.output(1));
}

Types infer_cut_out(Node /*node*/, Inputs inputs) {
  checked_picture(inputs[0]);
  require_type(inputs[1], HXR_F32, {4, 2}, "the corners");
  return {picture_type()};
}

/// Text that runs down the page is turned to run across it.
void cut_out(Node node, Call call) {
  constexpr double kTallestLine = 1.5;
  const cv::Mat given(4, 2, CV_32F, call.input(1).data);
  require(cv::checkRange(given, true, nullptr, -kMaxPictureSide, kMaxPictureSide + 1),
          "the corners are out of range: each must be within ", kMaxPictureSide,
          " pixels of the origin");
  std::vector<cv::Point2f> corners = given.reshape(2);
  const auto side = [&](int a, int b, int c, int d) {
    const double longer = std::max(norm(corners[a] - corners[b]), norm(corners[c] - corners[d]));
    return std::max(cvRound(longer), 1);
  };
  if (node.flag("is_text") && side(0, 3, 1, 2) >= kTallestLine * side(0, 1, 3, 2)) {
    std::ranges::rotate(corners, corners.begin() + 1);
  }
  const Type type = picture_type(side(0, 3, 1, 2), side(0, 1, 3, 2));
  const cv::Mat to = pixels_of(call.allocate_output(0, type.view()));
  const cv::Size2f size = to.size();
  const std::vector<cv::Point2f> upright{{0, 0}, {size.width, 0}, size, {0, size.height}};
  const cv::Matx33d mapping = cv::getPerspectiveTransform(upright, corners);
  for_each_band(to.size(), [&](cv::Range rows) {
    const cv::Matx33d down(1, 0, 0, 0, 1, rows.start, 0, 0, 1);
    cv::warpPerspective(pixels_of(call.input(0)), to.rowRange(rows), mapping * down,
                        {to.cols, rows.size()}, cv::INTER_CUBIC | cv::WARP_INVERSE_MAP,
                        cv::BORDER_REPLICATE);
  });
}

}  // namespace

Ops resize_and_crop_ops() {
  return {
      {.name = "resize",
       .outputs = 2,
       .attributes =
           "mode size limit enlarge shrink rounding round_up_within exact_scale multiple_of "
           "multiple_rounding pad_tiny_to filter fill crop",
       .infer = infer_resize,
       .run = resize},
      {.name = "crop",
       .inputs = 2,
       .outputs = 2,
       .attributes = "size",
       .infer = infer_crop,
       .run = crop},
      {.name = "cut_out",
       .inputs = 2,
       .attributes = "is_text",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_cut_out,
       .run = cut_out},
  };
}

}  // namespace hexrun::vision
