// A model's `after`: from an output to an answer, as `schemas/answer.schema.json` describes it.
#pragma once

#include "deploy/steps.hpp"
#include "deploy/word_list.hpp"

namespace hexrun::deploy {

/// What a model has given for one request.
struct ModelOutput {
  ModelOutput(const Result& outputs, size_t index, Cancelled is_unwanted = {})
      : tensor(outputs[index].tensor),
        holds_probabilities(outputs.holds_probabilities(index)),
        cancelled(std::move(is_unwanted)) {}

  TensorView tensor;
  bool holds_probabilities;
  Cancelled cancelled;
};

/// Is given the output, and the frame of the picture that the model saw.
using Reading = std::function<Json(const ModelOutput& output, const TensorView& frame)>;

/// `kind` is the key of an `after`, and `settings` has its defaults. `declared` is the output's
/// type, as far as it is known.
Reading reading_of(const Vision& vision, const std::string& kind, const Json& settings,
                   const TensorView& declared);

/// An operator that makes probabilities of an output's scores. It applies the `activation` of the
/// settings, or else a softmax unless the graph shows that they are probabilities already.
class Scoring {
 public:
  Scoring(const Vision& vision, const Json& settings, const std::string& op, size_t outputs,
          const std::vector<Attribute>& attributes = {});

  Result operator()(const ModelOutput& output) const;

 private:
  Steps for_scores_;
  Steps for_probabilities_;
};

/// The best classes, for each item of the batch.
class Ranking {
 public:
  Ranking(const Vision& vision, const Json& settings);

  Json operator()(const ModelOutput& output) const;

 private:
  Scoring scoring_;
  float threshold_;
  WordList labels_;
};

/// For a model with no `after`.
Json describe_outputs(const Result& outputs, size_t memory_limit);

}  // namespace hexrun::deploy
