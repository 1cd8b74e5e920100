// Resizing, cropping and cutting out.
#include <opencv2/imgproc.hpp>

#include "families.hpp"
#include "hexrun/base/resampling.hpp"

namespace hexrun::vision {
namespace {

enum class Mode : uint8_t { kKeep, kStretch, kShortSide, kLongSide, kHeight, kWidth, kLetterbox };
enum class Filter : uint8_t { kAntialias, kLinear, kCubic, kArea, kNearest };

/// The picture's new size, and that of the canvas in whose centre it lies.
struct Sizes {
  cv::Size picture;
  cv::Size canvas;
};

cv::Size size_of(int64_t height, int64_t width) {
  picture_type(height, width);
  return {static_cast<int>(width), static_cast<int>(height)};
}

cv::Size size_in(Node node, const char* name) {
  const Dims size = node.ints(name);
  require(size.size() == 1 || size.size() == 2, "its ", name, " must be one number or two");
  return size_of(size.front(), size.back());
}

/// Sides round down, as torchvision's do, but for a letterbox's.
Sizes sizes_of(Node node, int64_t height, int64_t width) {
  const auto mode = node.choice<Mode>(
      "mode", {"keep", "stretch", "short_side", "long_side", "height", "width", "letterbox"});
  const cv::Size given = mode == Mode::kKeep ? size_of(height, width) : size_in(node, "size");
  const auto scaled = [&](int64_t to, int64_t from) {
    return std::pair(std::max<int64_t>(height * to / from, 1),
                     std::max<int64_t>(width * to / from, 1));
  };
  if (mode == Mode::kLetterbox) {
    const double scale = std::min(1.0 * given.height / height, 1.0 * given.width / width);
    return {size_of(std::max(cvRound(height * scale), 1), std::max(cvRound(width * scale), 1)),
            given};
  }
  const int64_t longer = std::max(height, width);
  const int64_t limit = node.integer("limit", 0);
  const int64_t multiple = node.integer("multiple_of", 1);
  require(limit >= 0 && limit <= kMaxPictureSide && multiple > 0 && multiple <= kMaxPictureSide,
          "its limit or its multiple is out of range");
  std::pair<int64_t, int64_t> size(given.height, given.width);
  if (mode == Mode::kShortSide || mode == Mode::kLongSide) {
    size = scaled(given.height, mode == Mode::kLongSide ? longer : std::min(height, width));
    size = limit > 0 && std::max(size.first, size.second) > limit ? scaled(limit, longer) : size;
    size = size.first > height && !node.flag("enlarge", true) ? scaled(1, 1) : size;
  } else if (mode == Mode::kHeight) {
    size.second = std::min(scaled(given.height, height).second, limit > 0 ? limit : INT64_MAX);
  } else if (mode == Mode::kWidth) {
    size.first = std::min(scaled(given.width, width).first, limit > 0 ? limit : INT64_MAX);
  }
  const auto rounded = [&](int64_t side) {
    return std::max<int64_t>(std::llrint(1.0 * side / multiple), 1) * multiple;
  };
  const cv::Size result = size_of(rounded(size.first), rounded(size.second));
  return {result, result};
}

/// The filter is a triangle that widens as the picture shrinks, as Pillow's bilinear one does.
cv::Mat with_antialiased_height(const cv::Mat& pixels, int height) {
  const base::Resampling bilinear(
      {.mode = "linear", .coordinates = "half_pixel", .antialias = true, .exclude_outside = true});
  const auto axis = base::ResizeAxis::to_size(pixels.rows, height);
  cv::Mat result(height, pixels.cols, CV_8UC3);
  std::vector<float> sums(3 * pixels.cols);
  for (int y = 0; y < height; ++y) {
    std::ranges::fill(sums, 0.5F);
    for (const auto& tap : bilinear.taps(axis, y)) {
      const uint8_t* row = pixels.ptr(static_cast<int>(tap.index));
      const auto weight = static_cast<float>(tap.weight);
      for (size_t i = 0; i < sums.size(); ++i) {
        sums[i] += weight * row[i];
      }
    }
    std::ranges::copy(sums, result.ptr(y));
  }
  return result;
}

void resample(const cv::Mat& from, cv::Mat to, Filter filter) {
  constexpr std::array kCodes{cv::INTER_LINEAR, cv::INTER_LINEAR, cv::INTER_CUBIC, cv::INTER_AREA,
                              cv::INTER_NEAREST};
  if (filter != Filter::kAntialias || from.size() == to.size()) {
    cv::resize(from, to, to.size(), 0, 0, kCodes[static_cast<size_t>(filter)]);
  } else {
    with_antialiased_height(with_antialiased_height(from.t(), to.cols).t(), to.rows).copyTo(to);
  }
}

Types infer_resize(Node node, Inputs inputs) {
  const Shape shape = checked_picture(inputs[0]).shape;
  if (!all_known(shape)) {
    return {picture_type(), Frame::type()};
  }
  const cv::Size canvas = sizes_of(node, shape[0], shape[1]).canvas;
  return {picture_type(canvas.height, canvas.width), Frame::type()};
}

void resize(Node node, Call call) {
  const cv::Mat from = pixels_of(call.input(0));
  cv::Mat to = pixels_of(call.output(0));
  const auto [size, canvas] = sizes_of(node, from.rows, from.cols);
  const cv::Point corner((canvas.width - size.width) / 2, (canvas.height - size.height) / 2);
  if (size != canvas) {
    to = cv::Scalar::all(node.integer("fill", 114));
  }
  const auto filter =
      node.choice<Filter>("filter", {"antialias", "linear", "cubic", "area", "nearest"});
  resample(from, to({corner, size}), filter);
  const cv::Point2f scale(1.0F * size.width / from.cols, 1.0F * size.height / from.rows);
  Frame{from.size(), canvas, scale, corner}.store(call.output(1));
}

Types infer_crop(Node node, Inputs inputs) {
  const Shape shape = checked_picture(inputs[0]).shape;
  Frame::check(inputs[1]);
  const cv::Size size = size_in(node, "size");
  require(!all_known(shape) || (size.height <= shape[0] && size.width <= shape[1]), "a crop of ",
          size.height, "x", size.width, " is larger than the picture, which is ", shape[0], "x",
          shape[1], " by then");
  return {picture_type(size.height, size.width), Frame::type()};
}

void crop(Node /*node*/, Call call) {
  const cv::Mat from = pixels_of(call.input(0));
  const cv::Mat to = pixels_of(call.output(0));
  const cv::Point corner((from.cols - to.cols) / 2, (from.rows - to.rows) / 2);
  from({corner, to.size()}).copyTo(to);
  Frame frame = Frame::of(call.input(1));
  frame.current = to.size();
  frame.offset -= cv::Point2f(corner);
  frame.store(call.output(1));
}

Types infer_cut_out(Node /*node*/, Inputs inputs) {
  checked_picture(inputs[0]);
  require_type(inputs[1], HXR_F32, {4, 2}, "its corners");
  return {picture_type()};
}

/// Text that runs down the page is turned to run across it.
void cut_out(Node node, Call call) {
  constexpr double kTallestLine = 1.5;
  const cv::Mat given(4, 2, CV_32F, call.input(1).data);
  require(cv::checkRange(given, true, nullptr, -kMaxPictureSide, kMaxPictureSide + 1),
          "its corners are out of range");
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
  cv::warpPerspective(pixels_of(call.input(0)), to, cv::getPerspectiveTransform(upright, corners),
                      to.size(), cv::INTER_CUBIC | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
}

}  // namespace

Ops geometry_ops() {
  return {
      {.name = "resize",
       .outputs = 2,
       .attributes = "mode size limit enlarge multiple_of filter fill",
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
