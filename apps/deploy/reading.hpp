// A model's `after`: from an output to an answer, as `schemas/answer.schema.json` describes it.
#pragma once

#include "deploy/steps.hpp"
#include "deploy/word_list.hpp"

namespace hexrun::deploy {

/// Is given the output, and the frame of the picture that the model saw.
using Reading = std::function<Json(const TensorView& output, const TensorView& frame)>;

/// `kind` is the key of an `after`, and `settings` has its defaults. `declared` is the output's
/// type, as far as it is known.
Reading reading_of(const Vision& vision, const std::string& kind, const Json& settings,
                   const TensorView& declared);

/// The best classes, for each item of the batch.
class Ranking {
 public:
  Ranking(const Vision& vision, const Json& settings);

  Json operator()(const TensorView& output) const;

 private:
  Steps steps_;
  WordList labels_;
};

/// For a model with no `after`.
Json describe_outputs(const Result& outputs);

}  // namespace hexrun::deploy
