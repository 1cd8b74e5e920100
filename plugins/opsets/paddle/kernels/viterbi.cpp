// `crf_decoding` and `viterbi_decode`: the most likely tags of a linear-chain CRF (Lafferty,
// McCallum and Pereira, 2001), by Viterbi's algorithm (1967):
//
//   best[0][j] = start[j] + emission[0][j]
//   best[t][j] = max over i of (best[t - 1][i] + transition[i][j]) + emission[t][j]
//
// The path ends at the tag that maximises best[T - 1][j] + end[j], and is traced back from there.
// It takes O(steps × tags²) time.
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
  require(!padded || std::ssize(marks) == shape[0],
          "input 'Length' must have an entry for each of ", shape[0], " sequences, but has ",
          marks.size());
  require(!run.has("Label") || labels.size() == path.size(),
          "input 'Label' must have a tag for each of ", path.size(), " steps, but has ",
          labels.size());
  for (int64_t i = 0; i < std::ssize(marks) - (padded ? 0 : 1); ++i) {
    const int64_t first = padded ? i * shape[1] : marks[i];
    const int64_t length = padded ? marks[i] : marks[i + 1] - first;
    require(!padded || (length >= 0 && length <= shape[1]),
            "input 'Length' must hold values from 0 to ", shape[1], ", but holds ", length);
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
          "input 'Input' must have at least one tag, or two with include_bos_eos_tag, but is ",
          emission);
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

}  // namespace

Ops viterbi_kernels() {
  return tuned({
      kernel<infer_crf, run_crf>("crf_decoding", 0),
      kernel<infer_viterbi, run_viterbi>("viterbi_decode"),
  });
}

}  // namespace hexrun::paddle
