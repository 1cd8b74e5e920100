#include "deploy/stage.hpp"

#include <unistd.h>

#include "deploy/config.hpp"
#include "deploy/schema.hpp"
#include "internal/suggestion.hpp"
#include "text/parsing.hpp"

namespace hexrun::deploy {

TensorView Signature::type() const {
  TensorView view = shape ? TensorView(dtype, *shape) : TensorView();
  view.dtype = dtype;
  return view;
}

std::vector<Signature> signatures_of(const Json& rows) {
  std::vector<Signature> signatures;
  for (const Json& row : rows) {
    const auto* type = std::ranges::find_if(
        kDTypes, [&](const DTypeInfo& info) { return row["dtype"] == std::string(info.name); });
    const auto dtype = static_cast<hxr_dtype>(type != kDTypes.end() ? type - kDTypes.data() : 0);
    Signature& added = signatures.emplace_back(row["name"], dtype);
    if (row["shape"].is_array()) {
      added.shape.emplace();
      for (const Json& extent : row["shape"]) {
        added.shape->push_back(extent.is_null() ? HXR_UNKNOWN : extent.get<int64_t>());
      }
    }
  }
  return signatures;
}

bool has_thread_pool() {
  static const pid_t first = getpid();
  return getpid() == first;
}

Stage::Stage(const Runtime& runtime, const Vision* vision, const Json& config, const Json& model,
             const Cancelled& cancelled)
    : settings_(model), name_(model["name"]) {
  has_thread_pool();  // The first call marks the process that starts the pool.
  const Model loaded(runtime, model["path"].get<std::string>(), model_options(model));
  SessionOptions options = session_options(config, model);
  options.cancelled = cancelled;
  memory_limit_ = options.memory_limit;
  session_.emplace(loaded, options);
  for (const auto& [name, type] : loaded.inputs()) {
    inputs_.emplace_back(std::string(name), type.dtype,
                         type.has_rank() ? std::optional(type.copy_shape()) : std::nullopt);
  }
  const Json report = Json::parse(loaded.inspect());
  optional_inputs_ = signatures_of(report["optional_inputs"]);
  outputs_ = signatures_of(report["outputs"]);
  try {
    usage_if(vision == nullptr, "the deployment has no processing");
    in_context([&] { prepare_before(*vision, loaded); }, "before");
  } catch (const Error& error) {
    if (model.contains("before") || model.contains("each")) {
      throw;
    }
    why_no_pictures_ = error.what();
  }
  if (vision != nullptr && model.contains("after")) {
    kind_ = model["after"].begin().key();
    in_context([&] { prepare_after(*vision); }, "after.", kind_);
  }
  for (size_t i = 0; i < model["warm_up"].size(); ++i) {
    in_context([&] { warm_up(loaded, model["warm_up"][i], cancelled); }, "warm_up[", i, "]");
  }
}

std::vector<Signature> Stage::all_inputs() const {
  std::vector<Signature> all = inputs_;
  for (const Signature& input : optional_inputs_) {
    all.emplace_back(input).is_optional = true;
  }
  return all;
}

void Stage::prepare_before(const Vision& vision, const Model& model) {
  const Json before =
      completed(settings_.value("before", Json::object()), "", "/definitions/before");
  preparation_.emplace(vision, before, model.inputs());
  for (size_t place = 0; place < inputs_.size(); ++place) {
    usage_if(std::ranges::count(preparation_->places(), place) == 0,
             "a picture does not give the model's input '", inputs_[place].name, "'");
  }
}

void Stage::prepare_after(const Vision& vision) {
  const Json& own = settings_["after"][kind_];
  std::vector<std::string> names;
  std::ranges::transform(outputs_, std::back_inserter(names), &Signature::name);
  const std::string wanted = own.value("output", names[0]);
  output_read_ = std::ranges::find(names, wanted) - names.begin();
  usage_if(output_read_ == names.size(), "the model has no output '", wanted, "'",
           suggestion(wanted, names), " Its outputs: ", join(names), ".");
  reading_ = reading_of(vision, kind_, own, outputs_[output_read_].type());
}

// Ones are valid as indices, masks, sizes and scales alike.
void Stage::warm_up(const Model& model, const Json& shapes, const Cancelled& cancelled) const {
  std::vector<Shape> extents;
  for (const Signature& input : inputs_) {
    std::ranges::replace(extents.emplace_back(input.shape.value_or(Shape())), HXR_UNKNOWN, 1);
  }
  for (const auto& [name, shape] : shapes.items()) {
    extents[model.find_input(name)] = shape.get<Shape>();
  }
  size_t bytes = 0;
  for (size_t i = 0; memory_limit_ > 0 && i < inputs_.size(); ++i) {
    if (bytes += count_bytes(inputs_[i].dtype, extents[i]); bytes > memory_limit_) {
      fail(HXR_ERROR_MEMORY, "its inputs pass the memory limit of ", memory_limit_, " bytes");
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

Json Stage::answer(const std::vector<TensorView>& tensors, const TensorView& frame,
                   const Cancelled& cancelled) const {
  const Result outputs = session_->run(tensors, {.cancelled = cancelled});
  return reading_ ? reading_({outputs, output_read_, cancelled}, frame)
                  : describe_outputs(outputs, memory_limit_);
}

Json Stage::run_on_picture(const TensorView& pixels, const Cancelled& cancelled) const {
  usage_if(!why_no_pictures_.empty(), "it takes tensors and not pictures: ", why_no_pictures_);
  const Result prepared = (*preparation_)(pixels, cancelled);
  std::vector<TensorView> tensors(inputs_.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[preparation_->places()[i]] = prepared[i].tensor;
  }
  return answer(tensors, prepared[tensors.size()].tensor, cancelled);
}

Json Stage::run_on_tensors(const std::vector<TensorView>& tensors,
                           const Cancelled& cancelled) const {
  const Dims shape = tensors.empty() ? Dims() : tensors[0].shape();
  const auto side = [&](size_t from_end) -> float {
    return shape.size() >= from_end ? shape[shape.size() - from_end] : 1;
  };
  const std::array<float, 8> frame{side(1), side(2), side(1), side(2), 1, 1, 0, 0};
  return answer(tensors, {HXR_F32, *kFrame.shape, frame.data()}, cancelled);
}

}  // namespace hexrun::deploy
