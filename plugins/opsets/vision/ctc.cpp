// `ctc`: a text recogniser's post-processing.
#include "probabilities.hpp"

namespace hexrun::vision {
namespace {

Types infer_ctc(Node /*node*/, Inputs inputs) {
  require_type(inputs[0], HXR_F32, {1, HXR_UNKNOWN, HXR_UNKNOWN}, "the output for text");
  require(inputs[0].dims[2] != 0, "the output for text must have at least one class, but is ",
          inputs[0]);
  return {{HXR_I64, {HXR_UNKNOWN}}, {HXR_F32, {HXR_UNKNOWN}}};
}

/// Greedy (best-path) CTC decoding, from Graves and others, "Connectionist Temporal Classification"
/// (2006). It takes each step's best class, merges repeats, and then drops class 0, the blank:
///
///   a a 0 a b b 0  becomes  a a b
void ctc(Node node, Call call) {
  const int64_t count = call.input(0).dims[2];
  std::vector<int64_t> kept;
  std::vector<float> probabilities;
  int64_t previous = 0;
  Pacer pacer;
  for (int64_t step = 0; step < call.input(0).dims[1]; ++step) {
    pacer.stop_if_cancelled_before(count);
    const auto scores = call.input(0).elements<const float>().subspan(step * count, count);
    const int64_t best = std::ranges::max_element(scores) - scores.begin();
    if (best != previous && best != 0) {
      kept.push_back(best);
      probabilities.push_back(Probabilities(scores, activation_of(node)).of(scores[best]));
    }
    previous = best;
  }
  give(call, 0, {std::ssize(kept)}, kept);
  give(call, 1, {std::ssize(kept)}, probabilities);
}

}  // namespace

Ops ctc_ops() {
  return {
      {.name = "ctc",
       .outputs = 2,
       .attributes = "activation",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_ctc,
       .run = ctc},
  };
}

}  // namespace hexrun::vision
