// Models and their processing, as one function from a picture to an answer. The command, the server
// and the Python package all run this. It is immutable, so any number of threads may call it.
#pragma once

#include "lib/deployment/deployed_model.hpp"
#include "lib/processing/annotations.hpp"
#include "lib/processing/cropper.hpp"
#include "lib/processing/picture_decoder.hpp"

namespace hexrun::deploy {

class Deployment {
 public:
  /// `config` must come from a document that has been checked.
  explicit Deployment(const DeploymentConfig& config, const Cancelled& cancelled = {});

  /// Decodes a picture's file. The result's one tensor is u8[height, width, 3].
  Result decode(std::string_view file, const Cancelled& cancelled = {}) const;

  /// Returns the answer, which `schemas/answer.schema.json` describes.
  Json run(const TensorView& pixels, const Cancelled& cancelled = {}) const;

  /// Skips pre-processing. The deployment must have only one model.
  Json run_on_tensors(const std::vector<TensorView>& tensors,
                      const Cancelled& cancelled = {}) const;

  /// Returns a PNG of the picture, with an answer of `run` drawn on it.
  std::string draw(const TensorView& pixels, const Json& answer,
                   const Cancelled& cancelled = {}) const;

  const std::string& name() const { return name_; }
  bool has_processing() const { return picture_ops_.has_value(); }
  const std::vector<DeployedModel>& models() const { return models_; }

 private:
  /// The operators that work on whole pictures, apart from any model.
  struct PictureOps {
    explicit PictureOps(const ProcessingRuntime& processing)
        : decoder(processing), cropper(processing), annotator(processing) {}

    PictureDecoder decoder;
    Cropper cropper;
    Annotator annotator;
  };

  const PictureOps& picture_ops() const;
  Json results_for(const TensorView& pixels, const Cancelled& cancelled) const;
  void add_text_lines(Json& answer) const;

  std::string name_;
  size_t threads_;
  std::optional<PictureOps> picture_ops_;
  std::vector<DeployedModel> models_;
};

}  // namespace hexrun::deploy
