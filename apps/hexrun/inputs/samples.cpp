#include "inputs/samples.hpp"

#include "inputs/tensor_argument.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::cli {

std::vector<Sample> samples_of(const std::vector<InputFile>& items,
                               const std::vector<Port>& ports) {
  std::vector<Sample> samples;
  std::map<std::filesystem::path, size_t> of_folders;
  for (const InputFile& item : items) {
    const std::string stem = item.file.stem();
    if (ports.size() < 2 || item.is_argument || std::ranges::count(ports, stem, &Port::name) == 0) {
      samples.push_back({item.file, {item.file}, item.fault});
      continue;
    }
    const auto [entry, is_new] = of_folders.emplace(item.file.parent_path(), samples.size());
    Sample& whole = is_new ? samples.emplace_back(entry->first) : samples[entry->second];
    whole.inputs.push_back(text(stem, "=", item.file.string()));
    if (!item.fault.empty()) {
      whole.fault = text("'", item.file.string(), "': ", item.fault);
    }
  }
  return samples;
}

SampleFeeder::SampleFeeder(InputSettings shared, const Settings& settings, const Runtime& runtime,
                           const Model& model)
    : shared_(std::move(shared)),
      limits_(settings.deployment.processing),
      runtime_(runtime),
      model_(model) {
  const deploy::ModelConfig& config = settings.model();
  if (!settings.file || (config.before.is_null() && !config.each)) {
    return;
  }
  const deploy::ProcessingRuntime processing(settings.deployment.runtime, limits_);
  preprocessor_.emplace(processing, config.before, model.inputs());
  for (const deploy::ModelConfig& earlier : settings.deployment.models) {
    if (earlier.name == config.each) {
      in_context([&] { detector_.emplace(processing.runtime, &processing, earlier, Cancelled()); },
                 "model '", earlier.name, "'");
      cropper_.emplace(processing);
    }
  }
}

void SampleFeeder::feed(const Sample& sample, const Run& run) const {
  require(sample.fault.empty(), sample.fault);
  InputSettings given = shared_;
  given.inputs.insert(given.inputs.end(), sample.inputs.begin(), sample.inputs.end());
  const bool is_alone = given.inputs.size() == 1 && given.shapes.empty() && given.lods.empty();
  for (size_t i = 0; preprocessor_ && (is_alone || detector_) && i < given.inputs.size(); ++i) {
    const TensorArgument source(split_name(given.inputs[i], model_.inputs()).value, runtime_,
                                limits_);
    if (is_alone && holds_pixels(source.array)) {
      feed_picture(source.array.view(), run);
      return;
    }
    usage_if(source.is_picture,
             "a model that has 'each' takes a picture alone, with no other input");
  }
  const Feeds feeds(given, runtime_, model_);
  feeds.require_complete();
  feeds.require_one_variant();
  run(feeds.variant(0));
}

void SampleFeeder::feed_picture(const TensorView& pixels, const Run& run) const {
  if (!detector_) {
    feed_preprocessed(pixels, run);
    return;
  }
  for (const Json& detection : detector_->run_on_picture(pixels, {})) {
    feed_preprocessed(cropper_->crop(pixels, detection)[0].tensor, run);
  }
}

void SampleFeeder::feed_preprocessed(const TensorView& pixels, const Run& run) const {
  run(preprocessor_->run(pixels).inputs);
}

}  // namespace hexrun::cli
