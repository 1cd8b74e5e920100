#include "runners/sample_cuts.hpp"

#include <cstring>

#include "ir/graph_copier.hpp"
#include "ir/inference.hpp"
#include "runtime/stage_plan.hpp"

namespace hexrun::core {
namespace {

constexpr size_t kCachedProofs = 64;

bool has_open_batch(const Value* input) {
  return input->known.rank > 0 && !is_known(input->known.dims[0]);
}

/// Follows the cut through a graph, a node at a time.
class Proof {
 public:
  /// The types are by id, of the whole and of a part.
  Proof(const Registry& registry, const Tensors& whole, const Tensors& part, int64_t all,
        int64_t samples)
      : registry_(registry), whole_(whole), part_(part), all_(all), samples_(samples) {
    for (size_t id = 0; id < whole.size(); ++id) {
      axes_.push_back(axis_by_shapes(whole[id], part[id]));
    }
  }

  /// HXR_CUT_SHAPE stands for any value that depends on the batch in another way than by a cut.
  int32_t axis_of(const Value* value) const {
    return value != nullptr ? axes_[value->id()] : HXR_CUT_NONE;
  }

  void add(const Node& node) {
    const auto is_same = [&](const Value* value) {
      const Tensor& a = whole_[value->id()];
      return axis_of(value) == HXR_CUT_NONE &&
             (a.size() == 0 || std::memcmp(a.data, part_[value->id()].data, a.bytes()) == 0);
    };
    const auto is_whole = [&](const Value* value) { return axis_of(value) == HXR_CUT_NONE; };
    const bool stays_whole =
        node.role == Role::kShape
            ? std::ranges::all_of(node.outputs(), is_same)
            : std::ranges::all_of(node.inputs(), is_whole) && !node.has_flag(HXR_OP_RANDOM);
    if (!stays_whole && !is_cut_apart(node)) {
      for (const Value* output : node.outputs()) {
        axes_[output->id()] = HXR_CUT_SHAPE;
      }
    }
  }

 private:
  int32_t axis_by_shapes(const Tensor& whole, const Tensor& part) const {
    int32_t found = whole.rank == part.rank ? HXR_CUT_NONE : HXR_CUT_SHAPE;
    for (int32_t axis = 0; axis < std::min(whole.rank, part.rank); ++axis) {
      if (whole.dims[axis] != part.dims[axis]) {
        const bool is_in_proportion =
            whole.dims[axis] % all_ == 0 && whole.dims[axis] / all_ * samples_ == part.dims[axis];
        found = found == HXR_CUT_NONE && is_in_proportion ? axis : HXR_CUT_SHAPE;
      }
    }
    return found;
  }

  bool is_cut_apart(const Node& node) const {
    std::vector<int32_t> input_axes;
    for (const Value* input : node.inputs()) {
      if (axis_of(input) == HXR_CUT_SHAPE &&
          !in_mask(node.definition().shape_inputs, input_axes.size())) {
        return false;
      }
      input_axes.push_back(axis_of(input));
    }
    std::vector<int32_t> output_axes;
    for (const Value* output : node.outputs()) {
      if (output_axes.emplace_back(axis_of(output)) < 0) {
        return false;
      }
    }
    const Operands inputs = operands_in(whole_, node.inputs());
    const Operands outputs = operands_in(whole_, node.outputs());
    const hxr_cut cut{sizeof cut,        all_, inputs.data(), outputs.data(), input_axes.data(),
                      output_axes.data()};
    return std::ranges::any_of(registry_.domains().at(node.operation().domain).sample_tests,
                               [&](auto is_apart) { return is_apart(node.abi(), &cut) != 0; });
  }

  const Registry& registry_;
  const Tensors& whole_;
  const Tensors& part_;
  int64_t all_;
  int64_t samples_;
  std::vector<int32_t> axes_;  ///< By id.
};

}  // namespace

SampleCuts::SampleCuts(const Graph& source, const CompileOptions& options)
    : registry_(options.registry), proofs_(kCachedProofs) {
  if (std::ranges::none_of(source.inputs(), has_open_batch)) {
    return;
  }
  SplitGraph split = run_passes(clone(source), *registry_, options.passes, 0);
  Placement anywhere;
  for (const Node& node : split.prefix->nodes()) {
    anywhere[&node] = {options.devices.data()};
  }
  const auto is_sized_by_data = [](const Node& node) { return node.has_flag(HXR_OP_DATA_SIZED); };
  std::vector<Stage> stages = cut_into_partitions(*split.prefix, anywhere).stages;
  if (split.deferred.empty() && stages.size() == 1 &&
      std::ranges::none_of(split.prefix->nodes(), is_sized_by_data)) {
    graph_ = std::move(split.prefix);
    graph_->release_constants();
    stage_ = std::move(stages[0]);
    std::ranges::transform(graph_->inputs(), std::back_inserter(is_batched_), has_open_batch);
  }
}

int64_t SampleCuts::common_batch(const Tensors& inputs) const {
  std::set<int64_t> extents;
  for (size_t i = 0; i < is_batched_.size(); ++i) {
    if (is_batched_[i]) {
      extents.insert(inputs[i].buffer == nullptr ? inputs[i].dims[0] : 0);
    }
  }
  return extents.size() == 1 ? *extents.begin() : 0;
}

Tensors SampleCuts::part_of(const Tensors& inputs, int64_t first, int64_t samples) const {
  Tensors part = inputs;
  for (size_t i = 0; i < is_batched_.size(); ++i) {
    if (is_batched_[i]) {
      const size_t offset = first * count_bytes(inputs[i].dtype, inputs[i].shape().subspan(1));
      part[i] = inputs[i].with_extent(0, samples);
      part[i].data = static_cast<std::byte*>(inputs[i].data) + offset;
    }
  }
  return part;
}

Tensors SampleCuts::copy_part(const Tensors& inputs, int64_t first, int64_t samples) const {
  return copy_whole(part_of(inputs, first, samples));
}

Tensors SampleCuts::padded(Tensors inputs, int64_t samples) const {
  for (size_t i = 0; i < is_batched_.size(); ++i) {
    if (is_batched_[i] && inputs[i].dims[0] < samples) {
      const Tensor longer = inputs[i].with_extent(0, samples).allocated();
      inputs[i].copy_to(longer.data);
      const size_t each = count_bytes(longer.dtype, longer.shape().subspan(1));
      auto* const first = static_cast<std::byte*>(longer.data);
      for (int64_t sample = inputs[i].dims[0]; sample < samples; ++sample) {
        std::copy_n(first, each, first + sample * each);
      }
      inputs[i] = longer;
    }
  }
  return inputs;
}

Tensors SampleCuts::copy_whole(Tensors inputs) {
  std::ranges::transform(inputs, inputs.begin(), &Tensor::cloned);
  return inputs;
}

Tensors SampleCuts::by_id(const Tensors& inputs) const {
  Tensors tensors(graph_->values().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors[graph_->inputs()[i]->id()] = inputs[i];
  }
  return tensors;
}

std::optional<SampleCuts::Axes> SampleCuts::find_axes(const Tensors& whole, const Tensors& part,
                                                      int64_t all, int64_t samples) const {
  const auto infer = [&](const Tensors& tensors) {
    Tensors types = static_types(*graph_);
    for (const Value* input : graph_->inputs()) {
      types[input->id()] = tensors[input->id()].type();
    }
    infer_stage(stage_, tensors, types);
    return types;
  };
  const Tensors whole_types = infer(whole);
  const Tensors part_types = infer(part);
  Proof proof(*registry_, whole_types, part_types, all, samples);
  for (const Node& node : graph_->nodes()) {
    proof.add(node);
  }
  Axes axes;
  for (const Graph::Output& output : graph_->outputs()) {
    axes.push_back(proof.axis_of(output.value));
  }
  return std::ranges::count(axes, HXR_CUT_SHAPE) == 0 ? std::optional(axes) : std::nullopt;
}

// Elements of the batch that decide shapes could differ from one part to another.
std::optional<SampleCuts::Axes> SampleCuts::prove(const Tensors& inputs, int64_t samples) const {
  const auto is_decisive = [](const Stage::Input& input) {
    return input.by_value && has_open_batch(input.value);
  };
  if (std::ranges::any_of(stage_.inputs, is_decisive)) {
    return std::nullopt;
  }
  const Tensors whole = by_id(inputs);
  CacheKey key = key_of(stage_, whole, /*is_exact=*/true);
  const int64_t all = count_samples(inputs);
  key.add_plain(all);
  key.add_plain(samples);
  const auto find = [&] {
    auto axes = std::make_shared<std::optional<Axes>>();
    try {
      *axes = find_axes(whole, by_id(part_of(inputs, 0, samples)), all, samples);
    } catch (const Error&) {
      axes->reset();  // The graph needs the whole batch, or its run will say what is wrong.
    }
    return axes;
  };
  const std::lock_guard lock(mutex_);
  return *proofs_.get(std::move(key), find);
}

Tensors SampleCuts::join(const std::vector<Tensors>& parts, const Axes& axes) {
  Tensors outputs = parts[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] == HXR_CUT_NONE) {
      continue;
    }
    int64_t extent = 0;
    std::ranges::for_each(parts, [&](const Tensors& part) { extent += part[i].dims[axes[i]]; });
    outputs[i] = parts[0][i].with_extent(axes[i], extent).allocated();
    outputs[i].holds_probabilities = parts[0][i].holds_probabilities;
    auto* next = static_cast<std::byte*>(outputs[i].data);
    for (int64_t row = 0; row < count_elements(outputs[i].shape().first(axes[i])); ++row) {
      for (const Tensors& part : parts) {
        const size_t bytes = count_bytes(part[i].dtype, part[i].shape().subspan(axes[i]));
        next = std::copy_n(static_cast<const std::byte*>(part[i].data) + row * bytes, bytes, next);
      }
    }
  }
  return outputs;
}

}  // namespace hexrun::core
