// Pre-processing, which is a model's `before`: resizes, crops, normalises and pads a picture's
// pixels into the model's inputs.
#pragma once

#include "lib/processing/processing_graph.hpp"
#include "lib/text/json.hpp"

namespace hexrun::deploy {

struct Preprocessed {
  Result storage;  ///< Owns the memory of the views below.

  /// One tensor for each of the model's inputs. One that a picture does not give has no type.
  std::vector<TensorView> inputs;
  TensorView frame;
};

class Preprocessor {
 public:
  /// `before` may be null, and may lack its defaults. The input that takes the picture gives the
  /// layout, the type and any fixed size.
  Preprocessor(const ProcessingRuntime& processing, const Json& before,
               const std::vector<Port>& inputs);

  /// The inputs that a picture gives: its own, and then any that tell a Paddle detector its size.
  const std::vector<size_t>& input_indices() const { return input_indices_; }

  Preprocessed run(const TensorView& pixels, const Cancelled& cancelled = {}) const;

 private:
  size_t num_inputs_;
  std::vector<size_t> input_indices_;
  ProcessingGraph graph_;
};

}  // namespace hexrun::deploy
