#include "samples.hpp"

#include "deploy/config.hpp"
#include "deploy/schema.hpp"
#include "feeds.hpp"
#include "tensors/arguments.hpp"
#include "text/parsing.hpp"
#include "workload.hpp"

namespace hexrun::cli {

std::vector<Sample> samples_of(const std::vector<Item>& items, const std::vector<Port>& ports) {
  std::vector<Sample> samples;
  std::map<std::filesystem::path, size_t> of_folders;
  for (const Item& item : items) {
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

SampleFeeder::SampleFeeder(const Options& options, const Runtime& runtime, const Model& model)
    : options_(options), runtime_(runtime), model_(model) {
  const Json settings = options.model_settings();
  if (!settings.contains("before") && !settings.contains("each")) {
    return;
  }
  const Json& config = options.deployment;
  const deploy::Vision vision(options.runtime, deploy::processing_options(config));
  prepare_.emplace(vision, deploy::completed(options.before, "", "/definitions/before"),
                   model.inputs());
  for (const Json& earlier : config["models"]) {
    if (earlier["name"] == settings.value("each", Json())) {
      in_context([&] { finder_.emplace(vision.runtime, &vision, config, earlier, Cancelled()); },
                 "model '", plain(earlier["name"]), "'");
      cut_out_.emplace(vision);
    }
  }
}

void SampleFeeder::feed(const Sample& sample, const Run& run) const {
  require(sample.fault.empty(), sample.fault);
  Options given = options_;
  given.inputs.insert(given.inputs.end(), sample.inputs.begin(), sample.inputs.end());
  const bool is_alone = given.inputs.size() == 1 && given.shapes.empty() && given.lods.empty();
  for (size_t i = 0; prepare_ && (is_alone || finder_) && i < given.inputs.size(); ++i) {
    const Source source(split_name(given.inputs[i], model_.inputs()).value, runtime_,
                        given.session);
    if (is_alone && holds_pixels(source.array)) {
      feed_picture(source.array.view(), run);
      return;
    }
    usage_if(source.is_picture,
             "a model that has 'each' takes a picture alone, with no other input");
  }
  const Feeds feeds(given, runtime_, model_);
  feeds.require_complete();
  require_one_shape(feeds);
  run(feeds.variant(0));
}

void SampleFeeder::feed_picture(const TensorView& pixels, const Run& run) const {
  if (!finder_) {
    feed_prepared(pixels, run);
    return;
  }
  for (const Json& place : finder_->run_on_picture(pixels, {})) {
    feed_prepared((*cut_out_)(pixels, place)[0].tensor, run);
  }
}

void SampleFeeder::feed_prepared(const TensorView& pixels, const Run& run) const {
  const Result prepared = (*prepare_)(pixels);
  std::vector<TensorView> tensors(model_.inputs().size());
  for (size_t i = 0; i < prepare_->places().size(); ++i) {
    tensors[prepare_->places()[i]] = prepared[i].tensor;
  }
  run(tensors);
}

}  // namespace hexrun::cli
