// The samples of a calibration, and the tensors that each gives to the model.
#pragma once

#include "inputs/feeds.hpp"
#include "inputs/folders.hpp"
#include "lib/deployment/deployed_model.hpp"
#include "lib/processing/cropper.hpp"

namespace hexrun::cli {

struct Sample {
  std::string name;
  std::vector<std::string> inputs;  ///< Each is as --input takes it.
  std::string fault;  ///< If this is not empty, it says why the sample cannot be read.
};

/// The files of a folder that are named after the model's inputs are one sample together. Any other
/// file is a sample of its own.
std::vector<Sample> samples_of(const std::vector<InputFile>& items, const std::vector<Port>& ports);

/// Feeds a model as its deployment would. One that has `each` gets a crop of everything that the
/// earlier model detects in a picture.
class SampleFeeder {
 public:
  using Run = std::function<void(const std::vector<TensorView>&)>;

  /// Borrows the runtime and the model. What `shared` gives goes with every sample.
  SampleFeeder(InputSettings shared, const Settings& settings, const Runtime& runtime,
               const Model& model);

  /// Calls `run` for each run of the model that the sample causes, which may be none.
  void feed(const Sample& sample, const Run& run) const;

 private:
  void feed_picture(const TensorView& pixels, const Run& run) const;
  void feed_preprocessed(const TensorView& pixels, const Run& run) const;

  InputSettings shared_;
  SessionOptions limits_;
  const Runtime& runtime_;
  const Model& model_;
  /// There is one if a deployment file gives the model pictures.
  std::optional<deploy::Preprocessor> preprocessor_;
  std::optional<deploy::DeployedModel> detector_;
  std::optional<deploy::Cropper> cropper_;
};

}  // namespace hexrun::cli
