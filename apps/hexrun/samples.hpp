// The samples of a calibration, and the tensors that each gives to the model.
#pragma once

#include "deploy/cutter.hpp"
#include "deploy/stage.hpp"
#include "folders.hpp"
#include "options.hpp"

namespace hexrun::cli {

struct Sample {
  std::string name;
  std::vector<std::string> inputs;  ///< As for --input.
  std::string fault;                ///< As an item's.
};

/// The files of a folder that are named after the model's inputs are one sample together. Any other
/// item is a sample of its own.
std::vector<Sample> samples_of(const std::vector<Item>& items, const std::vector<Port>& ports);

/// Feeds a model as its deployment would. One that has `each` gets every place that the earlier
/// model finds in a picture.
class SampleFeeder {
 public:
  using Run = std::function<void(const std::vector<TensorView>&)>;

  /// Borrows all three.
  SampleFeeder(const Options& options, const Runtime& runtime, const Model& model);

  /// Calls `run` for each run of the model that the sample causes, which may be none.
  void feed(const Sample& sample, const Run& run) const;

 private:
  void feed_picture(const TensorView& pixels, const Run& run) const;
  void feed_prepared(const TensorView& pixels, const Run& run) const;

  const Options& options_;
  const Runtime& runtime_;
  const Model& model_;
  std::optional<deploy::Preparation> prepare_;  ///< If the deployment gives the model pictures.
  std::optional<deploy::Stage> finder_;
  std::optional<deploy::Cutter> cut_out_;
};

}  // namespace hexrun::cli
