// Post-processing, which is a model's `after`: turns an output into top classes, boxes, a mask,
// text regions or CTC-decoded text, as `schemas/answer.schema.json` describes them.
#pragma once

#include "lib/processing/processing_graph.hpp"
#include "lib/processing/vocabulary.hpp"

namespace hexrun::deploy {

/// The output that is to be post-processed, for one request.
struct ModelOutput {
  ModelOutput(const Result& outputs, size_t index, Cancelled is_cancelled = {})
      : tensor(outputs[index].tensor),
        holds_probabilities(outputs.holds_probabilities(index)),
        cancelled(std::move(is_cancelled)) {}

  TensorView tensor;
  bool holds_probabilities;
  Cancelled cancelled;
};

/// Takes the output, and the frame of the picture that the model saw.
using Postprocessor = std::function<Json(const ModelOutput& output, const TensorView& frame)>;

/// `task` is the key of an `after`, and `settings` must have its defaults. `declared` is the
/// output's type, as far as it is known.
Postprocessor make_postprocessor(const ProcessingRuntime& processing, const std::string& task,
                                 const Json& settings, const TensorView& declared);

/// Runs a `processing` operator that first makes probabilities of an output's scores. It applies
/// the `activation` of the settings, or else a softmax unless the graph shows that they are
/// probabilities already.
class ScoreActivation {
 public:
  ScoreActivation(const ProcessingRuntime& processing, const Json& settings, const std::string& op,
                  size_t num_outputs, const sdk::Attributes& attributes = {});

  Result run(const ModelOutput& output) const;

 private:
  ProcessingGraph for_scores_;
  ProcessingGraph for_probabilities_;
};

/// Gives the top-k classes of each item of the batch.
class TopClasses {
 public:
  TopClasses(const ProcessingRuntime& processing, const Json& settings);

  Json run(const ModelOutput& output) const;

 private:
  ScoreActivation activation_;
  float threshold_;
  Vocabulary labels_;
};

/// The answer of a model that has no `after`: every output, with all its elements.
Json describe_outputs(const Result& outputs, size_t memory_limit);

}  // namespace hexrun::deploy
