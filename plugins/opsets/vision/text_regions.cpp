// `regions`: the box extraction of the DB text detector (Liao and others, "Real-time Scene Text
// Detection with Differentiable Binarization", 2020), as PaddleOCR does it.
//
// The network marks the shrunken core of each line of text. So:
//
//   1. Threshold the probability map, and trace the contours.
//   2. Fit a minimum-area rectangle to each, and score it by the map's mean inside it.
//   3. Unclip it: move each side out by D = unclip × area / perimeter.
//   4. Keep the best, map them to the original picture, and sort them in reading order.
#include <opencv2/imgproc/imgproc_c.h>

#include <opencv2/imgproc.hpp>

#include "output_map.hpp"

namespace hexrun::vision {
namespace {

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
  require(planes.size() == 1, "text regions need one plane of probabilities, but the output is ",
          call.input(0));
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

Ops text_regions_ops() {
  return {
      {.name = "regions",
       .inputs = 2,
       .attributes = "threshold least_score unclip limit dilate score_over candidates",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_regions,
       .run = regions},
  };
}

}  // namespace hexrun::vision
