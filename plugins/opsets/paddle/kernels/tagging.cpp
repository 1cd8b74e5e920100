// Decodes the tags of sequences: by Viterbi's algorithm, and by CTC's rule.
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// The emissions are [rows, tags] with offsets, or [batch, time, tags] with a Length.
Signature infer_crf(const Operands& in) {
  const TensorView emission = in.expect("Emission", HXR_F32, Shape(in.has("Length") ? 3 : 2, kAny));
  const int64_t tags = emission.shape().back();
  require(tags != 0, "input 'Emission' must have at least one tag, but is ", emission);
  in.expect("Transition", HXR_F32, {is_known(tags) ? tags + 2 : kAny, tags});
  return {{"ViterbiPath", {HXR_I64, {emission.dims[0], in.has("Length") ? emission.dims[1] : 1}}}};
}

/// Writes the best path, and returns its score. The transitions' first two rows are the scores for
/// starting and for ending with each tag.
float viterbi(const float* emissions, std::span<const float> transitions, int64_t tags,
              std::span<int64_t> path) {
  std::vector<float> best(transitions.begin(), transitions.begin() + tags);
  std::vector<float> next(tags);
  Shape came_from(path.size() * tags);
  for (int64_t step = 0; step < std::ssize(path); ++step) {
    sdk::stop_if_cancelled();
    for (int64_t tag = 0; tag < tags; ++tag) {
      const auto score = [&](int64_t from) {
        return best[from] + transitions[(from + 2) * tags + tag];
      };
      int64_t& origin = came_from[step * tags + tag];
      for (int64_t from = 1; from < tags; ++from) {
        origin = score(from) > score(origin) ? from : origin;
      }
      next[tag] = (step == 0 ? best[tag] : score(origin)) + emissions[step * tags + tag];
    }
    std::swap(best, next);
  }
  std::transform(best.begin(), best.end(), transitions.begin() + tags, best.begin(), std::plus());
  int64_t tag = std::ranges::max_element(best) - best.begin();
  const float score = best[tag];
  for (int64_t step = std::ssize(path) - 1; step >= 0; --step) {
    path[step] = tag;
    tag = came_from[step * tags + tag];
  }
  return score;
}

/// With a Label, the result says where the path agrees with it.
void run_crf(const Run& run) {
  const Shape shape = infer_crf(run).at("ViterbiPath").shape;
  const int64_t tags = run.tensor("Emission").shape().back();
  const bool padded = run.has("Length");
  const Shape marks = padded ? run.integers("Length") : run.sequences("Emission");
  const Shape labels = run.has("Label") ? run.integers("Label") : Shape();
  Shape path(count_elements(shape));
  require(!padded || std::ssize(marks) == shape[0], "input 'Length' must have an entry for each of ", shape[0], " sequences, but has ", marks.size());
require(!run.has("Label") || labels.size() == path.size(), "input 'Label' must have a tag for each of ", path.size(), " steps, but has ", labels.size());
  for (int64_t i = 0; i < std::ssize(marks) - (padded ? 0 : 1); ++i) {
    const int64_t first = padded ? i * shape[1] : marks[i];
    const int64_t length = padded ? marks[i] : marks[i + 1] - first;
    require(!padded || (length >= 0 && length <= shape[1]), "input 'Length' must hold values from 0 to ", shape[1], ", but holds ", length);
    viterbi(run.floats("Emission").data() + first * tags, run.floats("Transition"), tags,
            std::span(path).subspan(first, length));
    for (int64_t row = first; !labels.empty() && row < first + length; ++row) {
      path[row] = path[row] == labels[row] ? 1 : 0;
    }
  }
  run.emit("ViterbiPath", shape, path);
}

Signature infer_viterbi(const Operands& in) {
  const TensorView emission = in.expect("Input", HXR_F32, Shape(3, kAny));
  const int64_t tags = emission.dims[2];
  require(!is_known(tags) || tags >= (in.flag("include_bos_eos_tag", true) ? 2 : 1),
          "input 'Input' must have at least one tag, or two with include_bos_eos_tag, but is ", emission);
  in.expect("Transition", HXR_F32, {tags, tags});
  in.expect("Length", HXR_I64, {emission.dims[0]});
  return {{"Scores", {HXR_F32, {emission.dims[0]}}}, {"Path", {HXR_I64, {emission.dims[0], kAny}}}};
}

/// With tags for the ends, the transitions' last row weighs the first tag, and the one before it
/// the last.
void run_viterbi(const Run& run) {
  const Dims shape = run.tensor("Input").shape();
  const int64_t tags = shape[2];
  const Dims lengths = run.tensor("Length").elements<const int64_t>();
  const auto given = run.floats("Transition");
  std::vector<float> transitions(2 * tags);
  if (run.flag("include_bos_eos_tag", true)) {
    std::ranges::rotate_copy(given.last(2 * tags), given.last(2 * tags).begin() + tags,
                             transitions.begin());
  }
  transitions.insert(transitions.end(), given.begin(), given.end());
  const int64_t longest = lengths.empty() ? 0 : std::ranges::max(lengths);
  require(longest <= shape[1] && (lengths.empty() || std::ranges::min(lengths) >= 0),
          "input 'Length' must hold values from 0 to ", shape[1], ", but is ", lengths);
  Shape paths(shape[0] * longest);
  std::vector<float> scores;
  for (int64_t i = 0; i < shape[0]; ++i) {
    scores.push_back(viterbi(run.floats("Input").data() + i * shape[1] * tags, transitions, tags,
                             std::span(paths).subspan(i * longest, lengths[i])));
  }
  run.emit("Scores", {shape[0]}, scores);
  run.emit("Path", {shape[0], longest}, paths);
}

/// The input is [rows, 1] with offsets, or [batch, time] with an InputLength.
Signature infer_align(const Operands& in) {
  const TensorView x = in.tensor("Input");
  require(x.rank == 2 && (x.dtype == HXR_I32 || x.dtype == HXR_I64),
          "input 'Input' must be a matrix of i32 or i64, but is ", x);
  return {{"Output", in.has("InputLength") ? Type(x) : Type(x.dtype, {kAny, 1})},
          {"OutputLength", {x.dtype, {x.dims[0], 1}}}};
}

void emit_tags(const Run& run, std::string_view slot, const Shape& shape, const Shape& tags) {
  if (run.tensor("Input").dtype == HXR_I64) {
    run.emit(slot, shape, tags);
  } else {
    run.emit(slot, shape, std::vector<int32_t>(tags.begin(), tags.end()));
  }
}

void keep_tags(const Run& run, Dims tags, Shape& kept) {
  const int64_t blank = run.integer("blank", 0);
  const bool merges = run.flag("merge_repeated", true);
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] != blank && !(merges && i > 0 && tags[i] == tags[i - 1])) {
      kept.push_back(tags[i]);
    }
  }
}

void align_padded(const Run& run, Dims tags) {
  const Shape shape = run.tensor("Input").copy_shape();
  Shape lengths = run.integers("InputLength");
  require(std::ssize(lengths) == shape[0], "input 'InputLength' must have an entry for each of ", shape[0], " sequences, but has ", lengths.size());
  Shape kept;
  for (int64_t i = 0; i < shape[0]; ++i) {
    require(lengths[i] >= 0 && lengths[i] <= shape[1], "input 'InputLength' must hold values from 0 to ", shape[1], ", but holds ", lengths[i]);
    keep_tags(run, tags.subspan(i * shape[1], lengths[i]), kept);
    lengths[i] = std::ssize(kept) - i * shape[1];
    kept.resize((i + 1) * shape[1], run.integer("padding_value", 0));
  }
  emit_tags(run, "Output", shape, kept);
  emit_tags(run, "OutputLength", {shape[0], 1}, lengths);
  run.emit_lod("Output", {});
}

/// The ragged form says that nothing is left with a single -1.
void run_align(const Run& run) {
  const Shape tags = run.integers("Input");
  if (run.has("InputLength")) {
    align_padded(run, tags);
    return;
  }
  const Shape given = run.sequences("Input");
  require(std::ssize(tags) == given.back(), "input 'Input' must have one element in each row, but is ", run.tensor("Input"));
  Shape kept;
  Shape offsets{0};
  for (size_t i = 1; i < given.size(); ++i) {
    keep_tags(run, Dims(tags).subspan(given[i - 1], given[i] - given[i - 1]), kept);
    offsets.push_back(std::ssize(kept));
  }
  kept.resize(std::max<size_t>(kept.size(), 1), -1);
  emit_tags(run, "Output", {std::ssize(kept), 1}, kept);
  run.emit_lod("Output", {offsets});
}

}  // namespace

Ops tagging_ops() {
  return {kernel<infer_crf, run_crf>("crf_decoding", 0),
          kernel<infer_viterbi, run_viterbi>("viterbi_decode"),
          kernel<infer_align, run_align>("ctc_align")};
}

}  // namespace hexrun::paddle
