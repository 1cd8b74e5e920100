// The region proposal network of Faster R-CNN (Ren and others, 2015), and the routing of its boxes
// through a feature pyramid (FPN; Lin and others, 2017).
//
// `generate_proposals` takes the best `pre_nms_topN` anchors, applies their deltas, clips them,
// drops the small ones, and keeps `post_nms_topN` by NMS. `distribute_fpn_proposals` sends each box
// to
//
//   level = floor(refer_level + log2(sqrt(area) / refer_scale))
#include <numeric>

#include "kernels/boxes.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

bool is_first_version(const Slots& slots) { return slots.node().op() == "generate_proposals"; }

Signature infer_proposals(const Operands& in) {
  const TensorView scores = in.expect("Scores", HXR_F32, Shape(4, kAny));
  const int64_t batch = scores.dims[0];
  in.expect("BboxDeltas", HXR_F32,
            {batch, count_elements(Shape{4, scores.dims[1]}), scores.dims[2], scores.dims[3]});
  in.expect(is_first_version(in) ? "ImInfo" : "ImShape", HXR_F32,
            {batch, is_first_version(in) ? 3 : 2});
  const int64_t needed = count_elements(Shape{4, scores.dims[1], scores.dims[2], scores.dims[3]});
  for (const std::string_view slot : {"Anchors", "Variances"}) {
    const int64_t size = in.tensor(slot).size();
    require(size == needed || !is_known(size) || !is_known(needed), "input '", slot, "' must have ",
            needed, " elements for Scores of ", scores.shape(), ", but is ", in.tensor(slot));
  }
  return {{"RpnRois", {HXR_F32, {kAny, 4}}},
          {"RpnRoiProbs", {HXR_F32, {kAny, 1}}},
          {"RpnRoisNum", {HXR_I32, {batch}}},
          {"RpnRoisLod", {HXR_I64, {batch}}}};
}

class Proposer {
 public:
  explicit Proposer(const Run& run)
      : run_(run),
        scores_(run.tensor("Scores")),
        area_(scores_.dims[2] * scores_.dims[3]),
        offset_(is_first_version(run) || run.flag("pixel_offset", true) ? 1 : 0) {}

  std::vector<Candidate> propose(int64_t image) const {
    std::vector<Candidate> boxes = best_scores(image);
    const TensorView info = run_.tensor(is_first_version(run_) ? "ImInfo" : "ImShape");
    const auto size = info.elements<const float>().subspan(image * info.dims[1], info.dims[1]);
    const auto least = static_cast<float>(std::max(run_.real("min_size"), 1.0));
    decode(boxes, size);
    std::erase_if(boxes,
                  [&](const Candidate& one) { return !is_large_and_inside(one.box, size, least); });
    if (boxes.empty()) {
      return {Candidate{}};
    }
    const auto threshold = static_cast<float>(run_.real("nms_thresh"));
    if (threshold <= 0) {
      return boxes;
    }
    std::ranges::reverse(boxes);  // Paddle visits equal scores from the last anchor to the first.
    keep_best(boxes, -1);
    return nms(boxes, {.iou_threshold = threshold,
                       .eta = static_cast<float>(run_.real("eta", 1)),
                       .pixel_offset = offset_,
                       .max_kept = limit("post_nms_topN")});
  }

 private:
  int64_t limit(std::string_view name) const {
    return run_.integer(name) > 0 ? run_.integer(name) : INT64_MAX;
  }

  /// A candidate's index is its anchor's, and its group that anchor's first plane of scores.
  std::vector<Candidate> best_scores(int64_t image) const {
    const int64_t anchors = scores_.dims[1];
    const auto scores = scores_.elements<const float>();
    const auto own = scores.subspan(image * anchors * area_, anchors * area_);
    const int64_t wanted = limit("pre_nms_topN");
    const float cut = wanted < std::ssize(own) ? cut_score(own, wanted) : NAN;
    std::vector<Candidate> all;
    for (int64_t cell = 0; cell < area_; ++cell) {
      for (int64_t anchor = 0; anchor < anchors; ++anchor) {
        if (const float score = own[anchor * area_ + cell]; !greater_with_nan_last(cut, score)) {
          all.push_back({{}, score, cell * anchors + anchor, image * anchors + anchor});
        }
      }
    }
    keep_best(all, wanted);
    return all;
  }

  void decode(std::vector<Candidate>& candidates, std::span<const float> size) const {
    const float largest_growth = std::log(1000.0F / 16);
    const auto deltas = run_.floats("BboxDeltas");
    const auto anchors = run_.floats("Anchors");
    const auto variances = run_.floats("Variances");
    for (Candidate& one : candidates) {
      std::array<float, 4> steps{};
      for (int64_t k = 0; k < 4; ++k) {
        const float step = variances[4 * one.index + k] *
                           deltas[(4 * one.group + k) * area_ + one.index / scores_.dims[1]];
        steps[k] = k < 2 ? step : std::min(step, largest_growth);
      }
      const Box decoded = decode_box(Box::at(&anchors[4 * one.index]), steps, offset_);
      one.box = clip_box(decoded, size[1] - offset_, size[0] - offset_);
    }
  }

  /// `size` is the image's height and width, and in the first version its scale.
  bool is_large_and_inside(const Box& box, std::span<const float> size, float least) const {
    const float scale = size.size() > 2 ? size[2] : 1;
    const bool inside =
        box.x1 + box.width(1) / 2 <= size[1] && box.y1 + box.height(1) / 2 <= size[0];
    return box.width(0) / scale + offset_ >= least && box.height(0) / scale + offset_ >= least &&
           (inside || offset_ == 0);
  }

  const Run& run_;
  TensorView scores_;
  int64_t area_;
  float offset_;
};

void run_proposals(const Run& run) {
  const Proposer proposer(run);
  std::vector<float> boxes;
  std::vector<float> scores;
  Shape offsets{0};
  for (int64_t image = 0; image < run.tensor("Scores").dims[0]; ++image) {
    for (const Candidate& kept : proposer.propose(image)) {
      append_box(boxes, kept.box);
      scores.push_back(kept.score);
    }
    offsets.push_back(std::ssize(scores));
  }
  run.emit("RpnRois", {offsets.back(), 4}, boxes);
  run.emit("RpnRoiProbs", {offsets.back(), 1}, scores);
  run.emit_lod("RpnRois", {offsets});
  run.emit_lod("RpnRoiProbs", {offsets});
  run.emit_counts("RpnRoisNum", offsets);
  run.emit("RpnRoisLod", {std::ssize(offsets) - 1}, Shape(offsets.begin() + 1, offsets.end()));
}

/// Returns each box, with its row as its index and its image as its group.
std::vector<Candidate> boxes_of(const Run& run, std::string_view slot, const Shape& offsets,
                                size_t index = 0) {
  const auto corners = run.expect(slot, HXR_F32, {kAny, 4}, index).elements<const float>();
  std::vector<Candidate> boxes;
  for (int64_t image = 0; image + 1 < std::ssize(offsets); ++image) {
    for (int64_t row = offsets[image]; row < offsets[image + 1]; ++row) {
      boxes.push_back({Box::at(&corners[4 * row]), 0, row, image});
    }
  }
  return boxes;
}

struct BoxOutputs {
  std::string_view boxes;
  std::string_view counts;
  size_t index = 0;
};

/// The boxes are in the order of their images.
void emit_boxes(const Run& run, const BoxOutputs& slots, const std::vector<Candidate>& boxes,
                size_t images) {
  std::vector<float> corners;
  Shape offsets(images + 1);
  for (const Candidate& one : boxes) {
    append_box(corners, one.box);
    ++offsets[one.group + 1];
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  run.emit(slots.boxes, {std::ssize(boxes), 4}, corners, slots.index);
  run.emit_lod(slots.boxes, {offsets}, slots.index);
  run.emit_counts(slots.counts, offsets, slots.index);
}

Signature infer_collect(const Operands& /*in*/) {
  return {{"FpnRois", {HXR_F32, {kAny, 4}}}, {"RoisNum", {HXR_I32, {kAny}}}};
}

/// Keeps the best boxes of all the levels and all the images together.
void run_collect(const Run& run) {
  std::vector<Candidate> all;
  size_t images = 0;
  for (size_t level = 0; level < run.input_places("MultiLevelRois").size(); ++level) {
    const auto scores = run.floats("MultiLevelScores", level);
    run.expect("MultiLevelRois", HXR_F32, {std::ssize(scores), 4}, level);
    const Shape offsets = run.sequences("MultiLevelRois", "MultiLevelRoIsNum", level);
    images = std::max(images, offsets.size() - 1);
    for (Candidate& one : boxes_of(run, "MultiLevelRois", offsets, level)) {
      one.score = scores[one.index];
      all.push_back(one);
    }
  }
  keep_best(all, run.integer("post_nms_topN"));
  std::ranges::stable_sort(all, {}, &Candidate::group);
  emit_boxes(run, {"FpnRois", "RoisNum"}, all, images);
}

Signature infer_distribute(const Operands& in) {
  const int64_t rows = in.expect("FpnRois", HXR_F32, {kAny, 4}).dims[0];
  const auto levels = static_cast<double>(in.output_places("MultiFpnRois").size());
  require(levels > 0 && in.real("max_level") - in.real("min_level") + 1 == levels,
          "output 'MultiFpnRois' must have a tensor for each level from ",
          Decimal{in.real("min_level", 0)}, " to ", Decimal{in.real("max_level", 0)}, ", but has ",
          Decimal{levels});
  return {{"MultiFpnRois", {HXR_F32, {kAny, 4}}},
          {"RestoreIndex", {HXR_I32, {rows, 1}}},
          {"MultiLevelRoIsNum", {HXR_I32, {kAny}}}};
}

/// Each box goes to the level that suits its size.
void run_distribute(const Run& run) {
  const Shape offsets = run.sequences("FpnRois", "RoisNum");
  const float offset = run.flag("pixel_offset", true) ? 1 : 0;
  const auto reference = static_cast<float>(run.real("refer_scale"));
  const auto shift = static_cast<float>(run.real("refer_level"));
  const auto lowest = static_cast<float>(run.real("min_level"));
  std::vector<std::vector<Candidate>> levels(run.output_places("MultiFpnRois").size());
  for (const Candidate& one : boxes_of(run, "FpnRois", offsets)) {
    const float level =
        std::floor(std::log2(std::sqrt(one.box.area(offset)) / reference + 1e-6F) + shift) - lowest;
    levels[level > 0 ? static_cast<size_t>(std::min(level, static_cast<float>(levels.size() - 1)))
                     : 0]
        .push_back(one);
  }
  std::vector<int32_t> new_rows(offsets.back());
  int32_t next = 0;
  for (size_t level = 0; level < levels.size(); ++level) {
    emit_boxes(run, {"MultiFpnRois", "MultiLevelRoIsNum", level}, levels[level],
               offsets.size() - 1);
    for (const Candidate& one : levels[level]) {
      new_rows[one.index] = next++;
    }
  }
  run.emit("RestoreIndex", {offsets.back(), 1}, new_rows);
}

}  // namespace

Ops proposals_kernels() {
  return tuned({
      kernel<infer_proposals, run_proposals>("generate_proposals"),
      kernel<infer_proposals, run_proposals>("generate_proposals_v2"),
      kernel<infer_collect, run_collect>("collect_fpn_proposals"),
      kernel<infer_distribute, run_distribute>("distribute_fpn_proposals"),
  });
}

}  // namespace hexrun::paddle
