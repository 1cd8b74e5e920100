// Beam search: `beam_search` is one step, and `beam_search_decode` and `gather_tree` trace the best
// sequences back through all the steps.
//
//   for each source sentence:
//     score(prefix + id) = score(prefix) + log P(id | prefix), for each live prefix and each id
//     keep the `beam_size` best; a prefix that has ended competes with the score that it has
//
// See Sutskever, Vinyals and Le, "Sequence to Sequence Learning with Neural Networks" (2014),
// section 3.2. A step's tensors have two levels of LoD: each source's prefixes, and each prefix's
// candidates.
#include <cmath>

#include "common/tensor_list.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

struct BeamCandidate {
  int64_t prefix;
  int64_t id;
  float score;
};

Signature infer_step(const Operands& in) {
  supported_if(in.tensor("scores").dtype == HXR_F32,
               "input 'scores' is implemented only for f32, but is ", in.tensor("scores"));
  return {{"selected_ids", {HXR_I64, {kAny, 1}}},
          {"selected_scores", {HXR_F32, {kAny, 1}}},
          {"parent_idx", {HXR_I32, {kAny}}}};
}

/// Returns one source's best candidates, in the order of their prefixes. A prefix that has ended is
/// carried along unchanged, until all have ended.
std::vector<BeamCandidate> choose(const Run& run, int64_t first, int64_t end) {
  const int64_t end_id = run.integer("end_id");
  const auto last_ids = run.tensor("pre_ids").elements<const int64_t>();
  const auto scores = run.floats("scores");
  const Dims ids = run.has("ids") ? run.tensor("ids").elements<const int64_t>() : Dims();
  const int64_t width = count_elements(run.tensor("scores").shape().subspan(1));
  const bool is_accumulated = run.flag("is_accumulated", true);
  std::vector<BeamCandidate> choices;
  // Of equal scores, the last prefix wins.
  for (int64_t prefix = end - 1; prefix >= first; --prefix) {
    const float so_far = run.floats("pre_scores")[prefix];
    if (last_ids[prefix] == end_id) {
      choices.push_back({prefix, end_id, so_far});
      continue;
    }
    for (int64_t at = prefix * width; at < (prefix + 1) * width; ++at) {
      choices.push_back({prefix, ids.empty() ? at % width : ids[at],
                         is_accumulated ? scores[at] : so_far + std::log(scores[at])});
    }
  }
  std::ranges::stable_sort(choices, greater_with_nan_last, &BeamCandidate::score);
  choices.resize(std::min<size_t>(choices.size(), run.integer("beam_size")));
  std::ranges::stable_sort(choices, {}, &BeamCandidate::prefix);
  const bool goes_on = std::ranges::any_of(
      choices, [&](const BeamCandidate& one) { return last_ids[one.prefix] != end_id; });
  return goes_on ? choices : std::vector<BeamCandidate>();
}

void run_step(const Run& run) {
  const Lod lod = run.lod("scores");
  const int64_t level = run.integer("level", 0);
  require(level >= 0 && level < std::ssize(lod), "attribute 'level' is ", level,
          ", but input 'scores' has ", lod.size(), " LoD levels");
  Shape sources = lod[level];
  for (const Shape& inner : std::span(lod).subspan(level + 1)) {
    std::ranges::for_each(sources, [&](int64_t& offset) { offset = inner[offset]; });
  }
  require(run.tensor("pre_ids").size() == sources.back() &&
              run.tensor("pre_scores").size() == sources.back(),
          "inputs 'pre_ids' and 'pre_scores' must have an element for each of ", sources.back(),
          " prefixes, but are ", run.tensor("pre_ids"), " and ", run.tensor("pre_scores"));
  if (run.has("ids")) {
    require(run.tensor("ids").size() == run.tensor("scores").size(),
            "input 'ids' must have the size of the scores ", run.tensor("scores"), ", but is ",
            run.tensor("ids"));
  }
  Shape ids;
  std::vector<float> scores;
  std::vector<int32_t> parents;
  for (size_t source = 1; source < sources.size(); ++source) {
    for (const BeamCandidate& choice : choose(run, sources[source - 1], sources[source])) {
      ids.push_back(choice.id);
      scores.push_back(choice.score);
      parents.push_back(static_cast<int32_t>(choice.prefix));
    }
  }
  Shape prefixes;
  while (std::ssize(prefixes) <= sources.back()) {
    prefixes.push_back(std::ranges::lower_bound(parents, std::ssize(prefixes)) - parents.begin());
  }
  run.emit("selected_ids", {std::ssize(ids), 1}, ids);
  run.emit("selected_scores", {std::ssize(ids), 1}, scores);
  run.emit("parent_idx", {std::ssize(ids)}, parents);
  run.emit_lod("selected_ids", {sources, prefixes});
  run.emit_lod("selected_scores", {sources, prefixes});
}

struct BeamStep {
  BeamStep(const TensorView& of_ids, const TensorView& of_scores)
      : lod(unpack_lod(of_ids.packed_lod())),
        ids(of_ids.elements<const int64_t>()),
        scores(of_scores.elements<const float>()) {
    require(lod.size() == 2 && ids.size() == scores.size(),
            "a step needs two levels of LoD and a score for each id, but has ", lod.size(),
            " levels, ", ids.size(), " ids and ", scores.size(), " scores");
    check_lod(lod, {HXR_I64, Shape{std::ssize(ids)}});
  }

  Lod lod;
  Dims ids;
  std::span<const float> scores;
};

/// A hypothesis that is being traced back, so its ids and scores are in reverse order.
struct Sentence {
  int64_t row;  ///< In the step that is read next.
  Shape ids;
  std::vector<float> scores;
};

/// Traces a source's hypotheses back from the last step in which it has candidates. Of several end
/// tokens in a row, one is kept.
std::vector<Sentence> trace_back(std::span<const BeamStep> steps, size_t source, int64_t end_id) {
  std::vector<Sentence> sentences;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    sdk::stop_if_cancelled();
    require(step->lod[0].size() == steps[0].lod[0].size(), "every step must have the first step's ",
            steps[0].lod[0].size() - 1, " sources, but one has ", step->lod[0].size() - 1);
    const Shape& candidates = step->lod[1];
    if (sentences.empty()) {
      for (int64_t row = candidates[step->lod[0][source]];
           row < candidates[step->lod[0][source + 1]]; ++row) {
        sentences.push_back({row});
      }
      check_result_size(HXR_I64, {std::ssize(sentences), steps.rend() - step});
    }
    for (Sentence& sentence : sentences) {
      require(sentence.row < std::ssize(step->ids), "a step continues prefix ", sentence.row,
              ", but the step before it has only ", step->ids.size());
      if (sentence.ids.empty() || step->ids[sentence.row] != end_id) {
        sentence.ids.push_back(step->ids[sentence.row]);
        sentence.scores.push_back(step->scores[sentence.row]);
      }
      sentence.row = std::ranges::upper_bound(candidates, sentence.row) - candidates.begin() - 1;
    }
  }
  std::ranges::stable_sort(sentences, greater_with_nan_last,
                           [](const Sentence& one) { return one.scores[0]; });
  return sentences;
}

Signature infer_decode(const Operands& /*in*/) {
  return {{"SentenceIds", {HXR_I64, {kAny}}}, {"SentenceScores", {HXR_F32, {kAny}}}};
}

void run_decode(const Run& run) {
  const base::TensorList all_ids =
      base::PackedList(run.tensor("Ids").elements<const int64_t>()).items();
  const base::TensorList all_scores =
      base::PackedList(run.tensor("Scores").elements<const int64_t>()).items();
  require(!all_ids.empty() && all_ids.size() == all_scores.size(),
          "the arrays 'Ids' and 'Scores' must have the same steps, and at least one, but have ",
          all_ids.size(), " and ", all_scores.size());
  std::vector<BeamStep> steps;
  while (steps.size() < all_ids.size()) {
    steps.emplace_back(all_ids[steps.size()], all_scores[steps.size()]);
  }
  Shape ids;
  std::vector<float> scores;
  Lod lod{{0}, {0}};
  for (size_t source = 0; source + 1 < steps[0].lod[0].size(); ++source) {
    for (const Sentence& sentence : trace_back(steps, source, run.integer("end_id"))) {
      ids.insert(ids.end(), sentence.ids.rbegin(), sentence.ids.rend());
      scores.insert(scores.end(), sentence.scores.rbegin(), sentence.scores.rend());
      lod[1].push_back(std::ssize(ids));
    }
    lod[0].push_back(std::ssize(lod[1]) - 1);
  }
  run.emit("SentenceIds", {std::ssize(ids)}, ids);
  run.emit("SentenceScores", {std::ssize(ids)}, scores);
  run.emit_lod("SentenceIds", lod);
  run.emit_lod("SentenceScores", lod);
}

Signature infer_tree(const Operands& in) {
  require(in.tensor("Parents").rank == 3, "input 'Parents' must be [steps, batch, beams], but is ",
          in.tensor("Parents"));
  return {{"Out", {HXR_I64, in.tensor("Parents").copy_shape()}}};
}

/// Gives, for each final beam and each step, the index of its ancestor at that step.
void run_tree(const Run& run) {
  const Shape shape = run.tensor("Parents").copy_shape();
  const Shape parents = run.integers("Parents");
  const int64_t width = shape[1] * shape[2];
  Shape beams(parents.size());
  for (int64_t at = std::ssize(beams) - 1; at >= 0; --at) {
    const int64_t later = at + width;
    beams[at] =
        later >= std::ssize(beams) ? at % shape[2] : parents[later - at % shape[2] + beams[later]];
    require(beams[at] >= 0 && beams[at] < shape[2], "a parent must be a beam from 0 to ",
            shape[2] - 1, ", but is ", beams[at]);
  }
  run.emit("Out", shape, beams);
}

}  // namespace

Ops beam_search_kernels() {
  return {kernel<infer_step, run_step>("beam_search"),
          kernel<infer_decode, run_decode>("beam_search_decode"),
          kernel<infer_tree, run_tree>("ancestors", 0)};
}

}  // namespace hexrun::paddle
