// Turns a model's scores into probabilities, for `classes` and `ctc`.
#pragma once

#include <cmath>
#include <numeric>

#include "families.hpp"

namespace hexrun::vision {

enum class ScoreActivation : uint8_t { kSoftmax, kSigmoid, kNone };

inline ScoreActivation activation_of(Node node) {
  return node.has("activation")
             ? node.choice<ScoreActivation>("activation", {"softmax", "sigmoid", "none"})
             : ScoreActivation::kSoftmax;
}

/// Maps one item's scores to probabilities.
class Probabilities {
 public:
  Probabilities(std::span<const float> scores, ScoreActivation activation)
      : activation_(activation) {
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

}  // namespace hexrun::vision
