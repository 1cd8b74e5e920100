// Reads an output that covers the input: as a mask of classes, or as regions of text.
#include <opencv2/imgproc/imgproc_c.h>

#include <opencv2/imgproc.hpp>

#include "families.hpp"

namespace hexrun::vision {
namespace {

/// The planes of [1, planes, height, width]. [1, height, width] is one.
std::vector<cv::Mat> planes_of(const TensorView& map) {
  require((map.rank == 3 || map.rank == 4) && map.dims[0] == 1 && map.size() > 0,
          "the model's output must be [1, classes, height, width], but is ", map);
  const Shape size = picture_type(map.dims[map.rank - 2], map.dims[map.rank - 1]).shape;
  std::vector<cv::Mat> planes;
  for (int64_t first = 0; first < map.size(); first += size[0] * size[1]) {
    planes.emplace_back(size[0], size[1], CV_32F, &map.elements<float>()[first]);
  }
  return planes;
}

void check_map_operands(Inputs inputs) {
  require(inputs[0].dtype == HXR_F32, "the model's output must be f32, but is ", inputs[0]);
  Frame::check(inputs[1]);
}

/// The frame of a map that may be finer or coarser than the model's input.
Frame frame_of_map(const TensorView& given, const cv::Mat& map) {
  Frame frame = Frame::of(given);
  const cv::Point2f ratio(map.cols / frame.current.width, map.rows / frame.current.height);
  frame.scale = {frame.scale.x * ratio.x, frame.scale.y * ratio.y};
  frame.offset = {frame.offset.x * ratio.x, frame.offset.y * ratio.y};
  return frame;
}

Types infer_mask(Node /*node*/, Inputs inputs) {
  check_map_operands(inputs);
  return {{HXR_I32, {HXR_UNKNOWN, HXR_UNKNOWN}}};
}

/// Writes the class of each cell in some rows.
void classify(Node node, std::span<const cv::Mat> planes, cv::Range rows, cv::Mat classes) {
  const cv::Mat first = planes[0].rowRange(rows);
  classes = 0;
  if (node.flag("holds_classes")) {
    first.convertTo(classes, CV_32S);
  } else if (planes.size() == 1) {
    classes.setTo(1, first > node.real("threshold"));
  } else {
    cv::Mat best = first.clone();
    for (size_t index = 1; index < planes.size(); ++index) {
      sdk::stop_if_cancelled();
      classes.setTo(static_cast<double>(index), planes[index].rowRange(rows) > best);
      best = cv::max(best, planes[index].rowRange(rows));
    }
  }
}

/// Each pixel of the original takes the nearest cell's class, or -1 if it was cropped away.
void mask(Node node, Call call) {
  const std::vector<cv::Mat> planes = planes_of(call.input(0));
  const Scratch cells(planes[0].size(), CV_32S);
  const cv::Mat& classes = cells.mat;
  for_each_band(classes.size(),
                [&](cv::Range rows) { classify(node, planes, rows, classes.rowRange(rows)); });
  const Frame frame = frame_of_map(call.input(1), classes);
  const Shape shape = picture_type(frame.original.height, frame.original.width).shape;
  auto next = call.allocate_output(0, {HXR_I32, Dims(shape).first(2)}).elements<int32_t>().begin();
  const cv::Rect2f seen({}, cv::Size2f(classes.size()));
  Pacer pacer;
  for (int64_t y = 0; y < shape[0]; ++y) {
    pacer.stop_if_cancelled_before(shape[1]);
    for (int64_t x = 0; x < shape[1]; ++x) {
      const cv::Point2f at((x + 0.5F) * frame.scale.x + frame.offset.x,
                           (y + 0.5F) * frame.scale.y + frame.offset.y);
      *next++ = seen.contains(at) ? classes.at<int32_t>(cvFloor(at.y), cvFloor(at.x)) : -1;
    }
  }
}

struct Region {
  cv::Point2f centre() const { return (corners[0] + corners[2]) / 2; }
  cv::Point2f along() const { return corners[1] - corners[0]; }
  double height() const { return norm(corners[3] - corners[0]); }

  std::array<cv::Point2f, 4> corners;  ///< Clockwise, from the top left.
  float score;
  size_t outline;  ///< Its place among all of the map's.
  float line = 0;
};

/// The top edge is the one that points most nearly to the right.
std::array<cv::Point2f, 4> corners_of(const cv::RotatedRect& box) {
  std::array<cv::Point2f, 4> corners;
  box.points(corners.data());
  const auto rightward = [&](size_t first) {
    const cv::Point2f edge = corners[(first + 1) % 4] - corners[first];
    return edge.x / norm(edge);
  };
  std::ranges::rotate(corners, corners.begin() + std::ranges::max({0, 1, 2, 3}, {}, rightward));
  return corners;
}

using Outline = std::vector<cv::Point>;

float mean_within(const cv::Mat& map, const cv::RotatedRect& box) {
  const cv::Rect bounds = box.boundingRect() & cv::Rect({}, map.size());
  Outline outline;
  for (const cv::Point2f corner : corners_of(box)) {
    outline.push_back(cv::Point(corner) - bounds.tl());
  }
  cv::Mat inside = cv::Mat::zeros(bounds.size(), CV_8U);
  cv::fillConvexPoly(inside, outline, 1);
  return static_cast<float>(cv::mean(map(bounds), inside)[0]);
}

float mean_within(const cv::Mat& map, const Outline& outline) {
  const cv::Rect bounds = cv::boundingRect(outline);
  cv::Mat inside = cv::Mat::zeros(bounds.size(), CV_8U);
  cv::fillPoly(inside, std::vector<Outline>{outline}, 1, cv::LINE_8, 0, -bounds.tl());
  return static_cast<float>(cv::mean(map(bounds), inside)[0]);
}

/// Visits the outlines of the cells above the threshold, from the top down, and returns their
/// count. OpenCV's older interface gives one at a time, so that none is kept and the deadline is
/// seen.
size_t for_each_outline(Node node, const cv::Mat& map,
                        const std::function<void(size_t, const Outline&)>& visit) {
  Scratch framed(map.size() + cv::Size(2, 2), CV_8U);  // The scanner clears the border.
  cv::Mat marked = framed.mat(cv::Rect({1, 1}, map.size()));
  for_each_band(map.size(), [&](cv::Range rows) {
    cv::compare(map.rowRange(rows), node.real("threshold"), marked.rowRange(rows), cv::CMP_GT);
  });
  if (node.flag("dilate")) {
    cv::dilate(marked, marked, cv::Mat::ones(2, 2, CV_8U), {-1, -1}, 1,
               cv::BORDER_CONSTANT | cv::BORDER_ISOLATED);
  }
  CvMat cells = cvMat(framed.mat);
  const cv::Ptr<CvMemStorage> storage(cvCreateMemStorage());
  const auto end = [](CvContourScanner ended) { cvEndFindContours(&ended); };
  const std::unique_ptr<std::remove_pointer_t<CvContourScanner>, decltype(end)> scanner(
      cvStartFindContours(&cells, storage, sizeof(CvContour), CV_RETR_LIST, CV_CHAIN_APPROX_SIMPLE,
                          cvPoint(-1, -1)));
  size_t count = 0;
  Outline outline;
  while (const CvSeq* points = cvFindNextContour(scanner.get())) {
    sdk::stop_if_cancelled();
    const Reservation room(size_t{3} * points->total * sizeof(cv::Point));
    outline.resize(points->total);
    cvCvtSeqToArray(points, outline.data());
    cvSubstituteContour(scanner.get(), nullptr);
    visit(count++, outline);
  }
  return count;
}

/// Lines run along the regions' common direction, so a tilted page keeps them. A region joins a
/// line if its centre is within half a height of the line's first.
void sort_for_reading(std::vector<Region>& regions) {
  cv::Point2f across(1e-6F, 0);
  std::ranges::for_each(regions, [&](const Region& region) { across += region.along(); });
  across /= norm(across);
  const auto depth = [&](const Region& region) { return across.cross(region.centre()); };
  std::ranges::sort(regions, {}, depth);
  for (size_t i = 1, first = 0; i < regions.size(); ++i) {
    const double reach = std::min(regions[i].height(), regions[first].height()) / 2;
    const bool joins = depth(regions[i]) - depth(regions[first]) < reach;
    regions[i].line = regions[first].line + (joins ? 0 : 1);
    first = joins ? first : i;
  }
  std::ranges::sort(regions, {}, [&](const Region& region) {
    return std::pair(region.line, across.dot(region.centre()));
  });
}

Types infer_regions(Node /*node*/, Inputs inputs) {
  check_map_operands(inputs);
  return {{HXR_F32, {HXR_UNKNOWN, 10}}};
}

/// Extracts the boxes, by the steps at the top of this file.
void regions(Node node, Call call) {
  constexpr float kThinnestCore = 3;
  const std::vector<cv::Mat> planes = planes_of(call.input(0));
  require(planes.size() == 1, "text regions need one plane of probabilities, but the output is ", call.input(0));
  const Frame frame = frame_of_map(call.input(1), planes[0]);
  const Reservation one_mask(planes[0].total());
  const bool scores_outline =
      node.has("score_over") && node.choice<int>("score_over", {"box", "outline"}) == 1;
  std::vector<Region> found;
  const size_t count = for_each_outline(node, planes[0], [&](size_t index, const Outline& outline) {
    cv::RotatedRect box = cv::minAreaRect(outline);
    if (std::min(box.size.width, box.size.height) < kThinnestCore) {
      return;
    }
    const float score =
        scores_outline ? mean_within(planes[0], outline) : mean_within(planes[0], box);
    const float growth = node.real("unclip") * box.size.area() / (box.size.width + box.size.height);
    box.size += cv::Size2f(growth, growth);
    Region region{.corners = corners_of(box), .score = score, .outline = index};
    for (cv::Point2f& corner : region.corners) {
      corner = frame.within_original(frame.to_original(corner));
    }
    if (score >= node.real("least_score") && region.height() >= 1 && norm(region.along()) >= 1) {
      found.push_back(region);
    }
  });
  // PaddleOCR takes its candidates from the bottom up.
  const auto candidates = static_cast<size_t>(node.integer("candidates", INT64_MAX));
  std::erase_if(found, [&](const Region& region) { return count - region.outline > candidates; });
  std::ranges::reverse(found);
  std::ranges::stable_sort(found, std::greater(), &Region::score);
  found.resize(std::min<size_t>(found.size(), node.integer("limit")));
  sort_for_reading(found);
  std::vector<float> rows;
  for (const Region& region : found) {
    for (const cv::Point2f corner : region.corners) {
      rows.insert(rows.end(), {corner.x, corner.y});
    }
    rows.insert(rows.end(), {region.score, region.line});
  }
  give(call, 0, {std::ssize(found), 10}, rows);
}

}  // namespace

Ops map_ops() {
  return {{.name = "mask",
           .inputs = 2,
           .attributes = "threshold holds_classes",
           .flags = HXR_OP_DATA_SIZED,
           .infer = infer_mask,
           .run = mask},
          {.name = "regions",
           .inputs = 2,
           .attributes = "threshold least_score unclip limit dilate score_over candidates",
           .flags = HXR_OP_DATA_SIZED,
           .infer = infer_regions,
           .run = regions}};
}

}  // namespace hexrun::vision
