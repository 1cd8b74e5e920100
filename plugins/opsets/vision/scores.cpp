// `classes` and `ctc`: a classifier's top k, and a text recogniser's CTC decoding.
#include <numeric>

#include "families.hpp"

namespace hexrun::vision {
namespace {

enum class ScoreActivation : uint8_t { kSoftmax, kSigmoid, kNone };

ScoreActivation activation_of(Node node) {
  return node.has("activation")
             ? node.choice<ScoreActivation>("activation", {"softmax", "sigmoid", "none"})
             : ScoreActivation::kSoftmax;
}

/// Of one item's scores.
class Probabilities {
 public:
  Probabilities(std::span<const float> scores, ScoreActivation activation) : activation_(activation) {
    if (activation == ScoreActivation::kSoftmax) {
      largest_ = std::ranges::max(scores);
      total_ = std::transform_reduce(scores.begin(), scores.end(), 0.0, std::plus(),
                                     [&](double score) { return std::exp(score - largest_); });
    }
  }

  float of(double score) const {
    if (activation_ == ScoreActivation::kSoftmax) {
      return std::exp(score - largest_) / total_;
    }
    return activation_ == ScoreActivation::kSigmoid ? 1 / (1 + std::exp(-score)) : score;
  }

 private:
  ScoreActivation activation_;
  double largest_ = 0;
  double total_ = 1;
};

/// The classes are the last axis, but for any of extent 1 after it, as in [batch, 1000, 1, 1].
Types infer_classes(Node node, Inputs inputs) {
  Dims shape = inputs[0].shape();
  require(inputs[0].dtype == HXR_F32, "the model's output must be f32, but is ", inputs[0]);
require(node.integer("top") > 0, "'top' must be positive, but is ", node.integer("top"));
  if (!all_known(shape)) {
    const Shape open{HXR_UNKNOWN, HXR_UNKNOWN};
    return {{HXR_I64, open}, {HXR_F32, open}, {HXR_F32, open}, {HXR_I64, {}}};
  }
  while (shape.size() > 2 && shape.back() == 1) {
    shape = shape.first(shape.size() - 1);
  }
  require(!shape.empty() && shape.size() <= 2 && shape.back() > 1,
          "classes need an output of [batch, classes], with two classes or more, but the output is ", inputs[0]);
  const Shape best{shape.size() == 2 ? shape[0] : 1, std::min(node.integer("top"), shape.back())};
  return {{HXR_I64, best}, {HXR_F32, best}, {HXR_F32, best}, {HXR_I64, {}}};
}

void classes(Node node, Call call) {
  const int64_t items = call.output(0).dims[0];
  const int64_t top = call.output(0).dims[1];
  const int64_t count = items > 0 ? call.input(0).size() / items : 0;
  call.output(3).elements<int64_t>()[0] = count;
  const Reservation room(count * sizeof(int64_t));
  std::vector<int64_t> order(count);
  Pacer pacer;
  for (int64_t item = 0; item < items; ++item) {
    const auto scores = call.input(0).elements<const float>().subspan(item * count, count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + top, {}, [&](int64_t index) {
      pacer.stop_if_cancelled_before(1);
      return std::pair(std::isnan(scores[index]) ? INFINITY : -scores[index], index);
    });
    const Probabilities probabilities(scores, activation_of(node));
    for (int64_t rank = 0; rank < top; ++rank) {
      call.output(0).elements<int64_t>()[item * top + rank] = order[rank];
      call.output(1).elements<float>()[item * top + rank] = scores[order[rank]];
      call.output(2).elements<float>()[item * top + rank] = probabilities.of(scores[order[rank]]);
    }
  }
}

Types infer_ctc(Node /*node*/, Inputs inputs) {
  require_type(inputs[0], HXR_F32, {1, HXR_UNKNOWN, HXR_UNKNOWN}, "the output for text");
  require(inputs[0].dims[2] != 0, "the output for text must have at least one class, but is ", inputs[0]);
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

Ops score_ops() {
  return {{.name = "classes",
           .outputs = 4,
           .attributes = "top activation",
           .infer = infer_classes,
           .run = classes},
          {.name = "ctc",
           .outputs = 2,
           .attributes = "activation",
           .flags = HXR_OP_DATA_SIZED,
           .infer = infer_ctc,
           .run = ctc}};
}

}  // namespace hexrun::vision
