#include "lib/deployment/deployed_model.hpp"

#include <unistd.h>

#include "lib/tensors/array.hpp"
#include "lib/text/names.hpp"
#include "lib/text/parsing.hpp"

namespace hexrun::deploy {

bool has_thread_pool() {
  static const pid_t first = getpid();
  return getpid() == first;
}

DeployedModel::DeployedModel(const Runtime& runtime, const ProcessingRuntime* processing,
                             ModelConfig config, const Cancelled& cancelled)
    : config_(std::move(config)) {
  has_thread_pool();  // The first call marks the process that starts the pool.
  const Model model(runtime, config_.path, config_.loading);
  SessionOptions options = config_.session_options();
  options.cancelled = cancelled;
  session_.emplace(model, options);

  std::ranges::transform(model.inputs(), std::back_inserter(inputs_), signature_of);
  const Json report = Json::parse(model.inspect());
  optional_inputs_ = signatures_of(report["optional_inputs"]);
  outputs_ = signatures_of(report["outputs"]);

  try {
    in_context([&] { build_preprocessor(processing, model); }, "before");
  } catch (const Error& error) {
    if (!config_.before.is_null() || config_.each) {
      throw;
    }
    why_no_pictures_ = error.what();
  }
  if (processing != nullptr && !config_.task.empty()) {
    build_postprocessor(*processing);
  }
  for (size_t i = 0; i < config_.warm_up.size(); ++i) {
    in_context([&] { warm_up(model, config_.warm_up[i], cancelled); }, "warm_up[", i, "]");
  }
}

std::vector<Signature> DeployedModel::all_inputs() const {
  std::vector<Signature> all = inputs_;
  for (const Signature& input : optional_inputs_) {
    all.emplace_back(input).is_optional = true;
  }
  return all;
}

void DeployedModel::build_preprocessor(const ProcessingRuntime* processing, const Model& model) {
  usage_if(processing == nullptr, "the deployment has no processing");
  preprocessor_.emplace(*processing, config_.before, model.inputs());
  for (size_t index = 0; index < inputs_.size(); ++index) {
    usage_if(std::ranges::count(preprocessor_->input_indices(), index) == 0,
             "a picture does not give the model's input '", inputs_[index].name, "'");
  }
}

void DeployedModel::build_postprocessor(const ProcessingRuntime& processing) {
  const std::string key = "after." + config_.task;
  const std::string name = config_.after.value("output", outputs_[0].name);
  postprocessed_output_ =
      find_name(name, names_of(outputs_), HXR_ERROR_USAGE, key + ": the model has no output");
  postprocessing_context_ = text(key, ", on output '", name, "'");
  const auto build = [&] {
    return make_postprocessor(processing, config_.task, config_.after,
                              outputs_[postprocessed_output_].type());
  };
  postprocessor_ = in_context(build, postprocessing_context_);
}

// The inputs are filled with ones, which are valid as indices, masks, sizes and scales alike.
void DeployedModel::warm_up(const Model& model, const std::map<std::string, Shape>& shapes,
                            const Cancelled& cancelled) const {
  const std::vector<Shape> extents = complete_shapes(model, shapes);
  const size_t memory_limit = config_.session.memory_limit;
  size_t bytes = 0;
  for (size_t i = 0; memory_limit > 0 && i < inputs_.size(); ++i) {
    bytes += count_bytes(inputs_[i].dtype, extents[i]);
    if (bytes > memory_limit) {
      fail(HXR_ERROR_MEMORY, "the inputs pass the memory limit of ", memory_limit,
           " bytes; give smaller shapes, or raise memory_limit_mb");
    }
  }
  std::vector<Array> arrays;
  std::vector<TensorView> tensors;
  arrays.reserve(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    tensors.push_back(arrays.emplace_back(ones(inputs_[i].dtype, extents[i])).view());
  }
  session_->run(tensors, {.cancelled = cancelled});
}

Json DeployedModel::answer(const std::vector<TensorView>& tensors, const TensorView& frame,
                           const Cancelled& cancelled) const {
  const Result outputs = session_->run(tensors, {.cancelled = cancelled});
  if (!postprocessor_) {
    return describe_outputs(outputs, config_.session.memory_limit);
  }
  const ModelOutput output(outputs, postprocessed_output_, cancelled);
  return in_context([&] { return postprocessor_(output, frame); }, postprocessing_context_);
}

Json DeployedModel::run_on_picture(const TensorView& pixels, const Cancelled& cancelled) const {
  usage_if(!takes_pictures(), "the model takes tensors and not pictures: ", why_no_pictures_);
  const Preprocessed prepared = preprocessor_->run(pixels, cancelled);
  return answer(prepared.inputs, prepared.frame, cancelled);
}

Json DeployedModel::run_on_tensors(const std::vector<TensorView>& tensors,
                                   const Cancelled& cancelled) const {
  const Dims shape = tensors.empty() ? Dims() : tensors[0].shape();
  const auto extent = [&](size_t from_end) -> float {
    return shape.size() >= from_end ? shape[shape.size() - from_end] : 1;
  };
  const float width = extent(1);
  const float height = extent(2);
  // The frame of a picture that was neither scaled nor moved.
  const std::array<float, 8> frame{width, height, width, height, 1, 1, 0, 0};
  return answer(tensors, {HXR_F32, *kFrameInput.shape, frame.data()}, cancelled);
}

}  // namespace hexrun::deploy
