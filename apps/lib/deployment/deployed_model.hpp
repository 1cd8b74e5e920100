// One of a deployment's models: its session, with its pre-processing and its post-processing.
#pragma once

#include "lib/deployment/config.hpp"
#include "lib/deployment/signature.hpp"
#include "lib/processing/postprocessor.hpp"
#include "lib/processing/preprocessor.hpp"

namespace hexrun::deploy {

/// Returns false in a process that was forked after it had loaded a model. oneTBB's threads are
/// then gone, and may have left its locks held.
bool has_thread_pool();

class DeployedModel {
 public:
  /// Loads, compiles and warms up the model. `processing` is null if the deployment has none.
  DeployedModel(const Runtime& runtime, const ProcessingRuntime* processing, ModelConfig config,
                const Cancelled& cancelled);

  Json run_on_picture(const TensorView& pixels, const Cancelled& cancelled) const;

  /// Skips pre-processing. The answer's coordinates are then those of the first input.
  Json run_on_tensors(const std::vector<TensorView>& tensors, const Cancelled& cancelled) const;

  const ModelConfig& config() const { return config_; }
  const std::string& name() const { return config_.name; }
  bool takes_pictures() const { return why_no_pictures_.empty(); }
  const Session& session() const { return *session_; }
  const std::vector<Signature>& inputs() const { return inputs_; }
  const std::vector<Signature>& optional_inputs() const { return optional_inputs_; }
  const std::vector<Signature>& outputs() const { return outputs_; }

  /// The required inputs and then the optional ones, which is the order that a run takes.
  std::vector<Signature> all_inputs() const;

 private:
  void build_preprocessor(const ProcessingRuntime* processing, const Model& model);
  void build_postprocessor(const ProcessingRuntime& processing);
  void warm_up(const Model& model, const std::map<std::string, Shape>& shapes,
               const Cancelled& cancelled) const;
  Json answer(const std::vector<TensorView>& tensors, const TensorView& frame,
              const Cancelled& cancelled) const;

  ModelConfig config_;
  std::vector<Signature> inputs_;
  std::vector<Signature> optional_inputs_;
  std::vector<Signature> outputs_;
  std::optional<Session> session_;
  std::optional<Preprocessor> preprocessor_;
  std::string why_no_pictures_;  ///< A model that has no `before` need not take pictures.
  Postprocessor postprocessor_;
  size_t postprocessed_output_ = 0;
  std::string postprocessing_context_;  ///< Such as "after.boxes, on output 'y'", for messages.
};

}  // namespace hexrun::deploy
