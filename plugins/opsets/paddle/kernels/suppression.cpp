// Non-maximum suppression, class by class.
#include "kernels/box.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// Either [batch, classes, boxes] scores of shared boxes, or ragged [boxes, classes] scores with a
/// box for each class.
Signature infer_nms(const Operands& in) {
  const bool ragged = in.tensor("Scores").rank == 2;
  const TensorView scores = in.expect("Scores", HXR_F32, Shape(ragged ? 2 : 3, kAny));
  const int64_t corners =
      in.expect("BBoxes", HXR_F32, {scores.dims[0], scores.shape().back(), kAny}).dims[2];
  supported_if(corners == 4 || !is_known(corners), "polygons are not implemented");
  return {{"Out", {HXR_F32, {kAny, kAny}}},
          {"Index", {HXR_I32, {kAny, 1}}},
          {"NmsRoisNum", {HXR_I32, {kAny}}}};
}

/// One image's boxes are `first` up to `end`. A result's index is its box's, and its group its
/// class.
std::vector<Candidate> detect(const Run& run, int64_t image, int64_t first, int64_t end) {
  const TensorView tensor = run.tensor("Scores");
  const bool ragged = tensor.rank == 2;
  const int64_t classes = tensor.dims[1];
  const auto scores = run.floats("Scores");
  const auto corners = run.floats("BBoxes");
  const auto least = static_cast<float>(run.real("score_threshold"));
  const Suppression suppression{static_cast<float>(run.real("nms_threshold", 0.3)),
                                static_cast<float>(run.real("nms_eta", 1)),
                                run.flag("normalized", true) ? 0.0F : 1.0F};
  std::vector<Candidate> kept;
  for (int64_t label = 0; label < classes; ++label) {
    std::vector<Candidate> candidates;
    const bool wanted = label != run.integer("background_label", 0);
    for (int64_t row = first; wanted && row < end; ++row) {
      const int64_t box = ragged ? row * classes + label : row;
      const float score =
          scores[ragged ? box : (image * classes + label) * tensor.dims[2] + row - first];
      if (score > least) {
        candidates.push_back({Box::at(&corners[4 * box]), score, box, label});
      }
    }
    keep_best(candidates, run.integer("nms_top_k", -1));
    std::ranges::copy(suppression.apply(candidates), std::back_inserter(kept));
  }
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

void run_nms(const Run& run) {
  const TensorView scores = run.tensor("Scores");
  Shape images = scores.rank == 2 ? run.sequences("BBoxes", "RoisNum") : Shape();
  for (int64_t image = 0; scores.rank == 3 && image <= scores.dims[0]; ++image) {
    images.push_back(image * scores.dims[2]);
  }
  std::vector<float> rows;
  std::vector<int32_t> indices;
  Shape offsets{0};
  for (int64_t image = 0; image + 1 < std::ssize(images); ++image) {
    for (const Candidate& kept : detect(run, image, images[image], images[image + 1])) {
      rows.insert(rows.end(), {static_cast<float>(kept.group), kept.score});
      kept.box.append_to(rows);
      indices.push_back(static_cast<int32_t>(kept.index));
    }
    offsets.push_back(std::ssize(indices));
  }
  // The form that has no Index says that it found nothing with a single -1.
  const bool placeholder = indices.empty() && run.output_places("Index").empty();
  run.emit("Out", placeholder ? Shape{1, 1} : Shape{offsets.back(), 6},
           placeholder ? std::vector<float>{-1} : rows);
  run.emit_lod("Out", {placeholder ? Shape{0, 1} : offsets});
  run.emit("Index", {offsets.back(), 1}, indices);
  run.emit_lod("Index", {offsets});
  run.emit_counts("NmsRoisNum", offsets);
}

}  // namespace

Ops suppression_ops() {
  return {kernel<infer_nms, run_nms>("multiclass_nms"),
          kernel<infer_nms, run_nms>("multiclass_nms2"),
          kernel<infer_nms, run_nms>("multiclass_nms3")};
}

}  // namespace hexrun::paddle
