// Paddle's forms of non-maximum suppression: `nms`, `multiclass_nms`, `matrix_nms` and
// `retinanet_detection_output`. All but Matrix NMS run the greedy NMS of `common/nms.hpp`.
//
// For each image, `multiclass_nms` takes each class's `nms_top_k` best boxes above
// `score_threshold`, runs NMS within the class, and keeps the `keep_top_k` best of all classes.
#include "kernels/boxes.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// The scores are either [batch, classes, boxes], with boxes that all classes share, or a LoD
/// tensor of [boxes, classes], with a box for each class.
Signature infer_nms(const Operands& in) {
  const bool ragged = in.tensor("Scores").rank == 2;
  const TensorView scores = in.expect("Scores", HXR_F32, Shape(ragged ? 2 : 3, kAny));
  const int64_t corners =
      in.expect("BBoxes", HXR_F32, {scores.dims[0], scores.shape().back(), kAny}).dims[2];
  supported_if(
      corners == 4 || !is_known(corners),
      "input 'BBoxes' is implemented only for boxes of 4 coordinates, but has polygons of ",
      corners);
  return {{"Out", {HXR_F32, {kAny, kAny}}},
          {"Index", {HXR_I32, {kAny, 1}}},
          {"NmsRoisNum", {HXR_I32, {kAny}}}};
}

/// Returns one class's best candidates among an image's boxes from `first` up to `end`. A
/// candidate's index is its box's, and its group is the class.
std::vector<Candidate> candidates_of(const Run& run, int64_t label, int64_t image, int64_t first,
                                     int64_t end) {
  sdk::stop_if_cancelled();
  const TensorView tensor = run.tensor("Scores");
  const bool ragged = tensor.rank == 2;
  const int64_t classes = tensor.dims[1];
  const auto scores = run.floats("Scores");
  const auto corners = run.floats("BBoxes");
  const auto least = static_cast<float>(run.real("score_threshold"));
  const bool wanted = label != run.integer("background_label", 0);
  std::vector<Candidate> candidates;
  for (int64_t row = first; wanted && row < end; ++row) {
    const int64_t box = ragged ? row * classes + label : row;
    const float score =
        scores[ragged ? box : (image * classes + label) * tensor.dims[2] + row - first];
    if (score > least) {
      candidates.push_back({Box::at(&corners[4 * box]), score, box, label});
    }
  }
  keep_best(candidates, run.integer("nms_top_k", -1));
  return candidates;
}

std::vector<Candidate> detect(const Run& run, int64_t image, int64_t first, int64_t end) {
  const bool ragged = run.tensor("Scores").rank == 2;
  const base::NmsOptions options{
      .iou_threshold = static_cast<float>(run.real("nms_threshold", 0.3)),
      .eta = static_cast<float>(run.real("nms_eta", 1)),
      .pixel_offset = run.flag("normalized", true) ? 0.0F : 1.0F};
  std::vector<std::vector<Candidate>> by_class(run.tensor("Scores").dims[1]);
  sdk::parallel_for(std::ssize(by_class), [&](int64_t label, size_t) {
    by_class[label] = nms(candidates_of(run, label, image, first, end), options);
  });
  std::vector<Candidate> kept;
  std::ranges::copy(std::views::join(by_class), std::back_inserter(kept));
  const int64_t limit = run.integer("keep_top_k", -1);
  const bool too_many = limit >= 0 && std::ssize(kept) > limit;
  if (too_many) {
    keep_best(kept, limit);
  }
  // Each class comes by falling score, but ragged boxes come in their own order.
  std::ranges::stable_sort(
      kept, {}, [&](const Candidate& one) { return std::pair(one.group, ragged ? one.index : 0); });
  return kept;
}

/// All images' results, as rows of a class, a score and a box.
struct Detections {
  void add_image(const std::vector<Candidate>& kept) {
    for (const Candidate& one : kept) {
      rows.insert(rows.end(), {static_cast<float>(one.group), one.score});
      append_box(rows, one.box);
      indices.push_back(static_cast<int32_t>(one.index));
    }
    offsets.push_back(std::ssize(indices));
  }

  void emit(const Run& run) const {
    run.emit("Out", {offsets.back(), 6}, rows);
    run.emit_lod("Out", {offsets});
    run.emit("Index", {offsets.back(), 1}, indices);
    run.emit_lod("Index", {offsets});
    run.emit_counts("NmsRoisNum", offsets);
    run.emit_counts("RoisNum", offsets);
  }

  std::vector<float> rows;
  std::vector<int32_t> indices;
  Shape offsets{0};
};

void run_nms(const Run& run) {
  const TensorView scores = run.tensor("Scores");
  Shape images = scores.rank == 2 ? run.sequences("BBoxes", "RoisNum") : Shape();
  for (int64_t image = 0; scores.rank == 3 && image <= scores.dims[0]; ++image) {
    images.push_back(image * scores.dims[2]);
  }
  Detections found;
  for (int64_t image = 0; image + 1 < std::ssize(images); ++image) {
    found.add_image(detect(run, image, images[image], images[image + 1]));
  }
  if (!found.rows.empty() || !run.output_places("Index").empty()) {
    found.emit(run);
    return;
  }
  // The form that has no Index says that it found nothing with a single -1.
  run.emit("Out", {1, 1}, std::vector<float>{-1});
  run.emit_lod("Out", {{0, 1}});
  run.emit_counts("NmsRoisNum", found.offsets);
}

Signature infer_matrix_nms(const Operands& in) {
  const TensorView scores = in.expect("Scores", HXR_F32, Shape(3, kAny));
  in.expect("BBoxes", HXR_F32, {scores.dims[0], scores.dims[2], 4});
  return {{"Out", {HXR_F32, {kAny, 6}}},
          {"Index", {HXR_I32, {kAny, 1}}},
          {"RoisNum", {HXR_I32, {kAny}}}};
}

/// Matrix NMS (Wang and others, "SOLOv2", 2020). It drops no box, but decays each score by its
/// overlaps with better boxes, and less so where those are overlapped themselves:
///
///   score[i] ×= min over j < i of f(IoU(i, j)) / f(max over k < j of IoU(j, k))
///
/// where f(x) = 1 - x, or e^(-sigma x²) with `use_gaussian`.
void decay_scores(const Run& run, std::vector<Candidate>& in_order) {
  const float offset = run.flag("normalized", true) ? 0.0F : 1.0F;
  const bool is_gaussian = run.flag("use_gaussian");
  const auto sigma = static_cast<float>(run.real("gaussian_sigma", 2));
  std::vector<float> most(in_order.size());
  for (size_t i = 0; i < in_order.size(); ++i) {
    sdk::stop_if_cancelled();
    float decay = 1;
    for (size_t j = 0; j < i; ++j) {
      const float overlap = iou(in_order[i].box, in_order[j].box, offset);
      most[i] = std::max(most[i], overlap);
      decay =
          std::min(decay, is_gaussian ? std::exp((most[j] * most[j] - overlap * overlap) * sigma)
                                      : (1 - overlap) / (1 - most[j]));
    }
    in_order[i].score *= decay;
  }
}

void run_matrix_nms(const Run& run) {
  const Dims shape = run.tensor("Scores").shape();
  const auto least = static_cast<float>(run.real("post_threshold", 0));
  Detections found;
  for (int64_t image = 0; image < shape[0]; ++image) {
    std::vector<Candidate> kept;
    for (int64_t label = 0; label < shape[1]; ++label) {
      std::vector<Candidate> candidates =
          candidates_of(run, label, image, image * shape[2], (image + 1) * shape[2]);
      decay_scores(run, candidates);
      std::ranges::copy_if(candidates, std::back_inserter(kept),
                           [&](const Candidate& one) { return one.score > least; });
    }
    keep_best(kept, run.integer("keep_top_k", -1));
    found.add_image(kept);
  }
  found.emit(run);
}

Signature infer_sorted_nms(const Operands& in) {
  in.expect("Boxes", HXR_F32, {kAny, 4});
  return {{"KeepBoxesIdxs", {HXR_I64, {kAny}}}};
}

/// The boxes come from the best to the worst.
void run_sorted_nms(const Run& run) {
  std::vector<Candidate> candidates;
  for (int64_t box = 0; box < run.tensor("Boxes").dims[0]; ++box) {
    candidates.push_back({Box::at(&run.floats("Boxes")[4 * box]), 0, box});
  }
  Shape kept;
  const base::NmsOptions options{.iou_threshold = static_cast<float>(run.real("iou_threshold", 1))};
  std::ranges::transform(nms(candidates, options), std::back_inserter(kept), &Candidate::index);
  run.emit("KeepBoxesIdxs", {std::ssize(kept)}, kept);
}

Signature infer_retinanet(const Operands& in) {
  const int64_t images = in.expect("ImInfo", HXR_F32, {kAny, 3}).dims[0];
  const int64_t classes = in.expect("Scores", HXR_F32, Shape(3, kAny)).dims[2];
  for (size_t level = 0; level < in.input_places("Scores").size(); ++level) {
    const int64_t anchors = in.expect("Anchors", HXR_F32, {kAny, 4}, level).dims[0];
    in.expect("BBoxes", HXR_F32, {images, anchors, 4}, level);
    in.expect("Scores", HXR_F32, {images, anchors, classes}, level);
  }
  return {{"Out", {HXR_F32, {kAny, 6}}}};
}

/// Returns one level's best boxes, in the original picture's coordinates. The last level has no
/// score threshold. Classes count from 1.
std::vector<Candidate> decode_level(const Run& run, size_t level, int64_t image) {
  sdk::stop_if_cancelled();
  const Dims shape = run.tensor("Scores", level).shape();
  const auto scores =
      run.floats("Scores", level).subspan(image * shape[1] * shape[2], shape[1] * shape[2]);
  const bool is_last = level + 1 == run.input_places("Scores").size();
  const auto least = static_cast<float>(is_last ? 0 : run.real("score_threshold"));
  std::vector<Candidate> candidates;
  for (int64_t at = 0; at < std::ssize(scores); ++at) {
    if (scores[at] > least) {
      candidates.push_back({{}, scores[at], at / shape[2], at % shape[2] + 1});
    }
  }
  keep_best(candidates, run.integer("nms_top_k", -1));
  const float* picture = &run.floats("ImInfo")[3 * image];
  const float scale = picture[2];
  for (Candidate& one : candidates) {
    const float* deltas = &run.floats("BBoxes", level)[4 * (image * shape[1] + one.index)];
    const Box box = decode_box(Box::at(&run.floats("Anchors", level)[4 * one.index]),
                               {deltas[0], deltas[1], deltas[2], deltas[3]}, 1);
    one.box = clip_box({box.x1 / scale, box.y1 / scale, box.x2 / scale, box.y2 / scale},
                       std::round(picture[1] / scale) - 1, std::round(picture[0] / scale) - 1);
  }
  return candidates;
}

void run_retinanet(const Run& run) {
  const base::NmsOptions options{.iou_threshold = static_cast<float>(run.real("nms_threshold")),
                                 .eta = static_cast<float>(run.real("nms_eta", 1)),
                                 .pixel_offset = 1};
  Detections found;
  for (int64_t image = 0; image < run.tensor("ImInfo").dims[0]; ++image) {
    std::map<int64_t, std::vector<Candidate>> by_class;
    for (size_t level = 0; level < run.input_places("Scores").size(); ++level) {
      for (const Candidate& one : decode_level(run, level, image)) {
        by_class[one.group].push_back(one);
      }
    }
    std::vector<Candidate> kept;
    for (auto& [label, candidates] : by_class) {
      keep_best(candidates, -1);
      std::ranges::copy(nms(candidates, options), std::back_inserter(kept));
    }
    keep_best(kept, run.integer("keep_top_k", -1));
    found.add_image(kept);
  }
  found.emit(run);
}

}  // namespace

Ops nms_kernels() {
  return tuned({kernel<infer_nms, run_nms>("multiclass_nms"),
                kernel<infer_nms, run_nms>("multiclass_nms2"),
                kernel<infer_nms, run_nms>("multiclass_nms3"),
                kernel<infer_matrix_nms, run_matrix_nms>("matrix_nms"),
                kernel<infer_sorted_nms, run_sorted_nms>("nms"),
                kernel<infer_retinanet, run_retinanet>("retinanet_detection_output")});
}

}  // namespace hexrun::paddle
