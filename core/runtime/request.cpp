#include "runtime/request.hpp"

#include <atomic>
#include <unordered_map>
#include <utility>

#include "base/lru_cache.hpp"
#include "base/thread_context.hpp"
#include "base/threads.hpp"
#include "ir/inference.hpp"
#include "runtime/flow_graph.hpp"
#include "runtime/partition_call.hpp"
#include "runtime/partition_tuning.hpp"
#include "runtime/stage_plan.hpp"

namespace hexrun::core {
namespace {

/// Where an input's elements are needed, which decides whether it can stay on a device.
struct InputReaders {
  InputReaders(const Schedule& schedule, const Value& input) : is_output(input.is_output()) {
    const auto is_by_value = [&](const Stage::Input& one) {
      return one.value == &input && one.by_value;
    };
    for (const Stage& stage : schedule.stages) {
      decides_shapes = decides_shapes || std::ranges::any_of(stage.inputs, is_by_value);
    }
    for (const Partition& partition : schedule.partitions) {
      if (std::ranges::count(partition.inputs, &input) > 0) {
        devices.insert(partition.device);
      }
    }
  }

  bool can_take(const hxr_buffer& buffer, const RunContext& context) const {
    const auto is_home = [&](const Device* device) { return device->info.name == buffer.device; };
    return !decides_shapes && (!is_output || context.keeps_caches) &&
           std::ranges::all_of(devices, is_home);
  }

  bool is_output;
  bool decides_shapes = false;
  std::set<const Device*> devices;
};

}  // namespace

/// Has a flow node that plans each stage, and one that runs each partition. A flow node starts when
/// those that make its inputs have ended. A tensor is freed when its last reader has ended.
class Request::State {
 public:
  State(const Schedule& schedule, size_t cached_shapes, ScratchPool& scratch)
      : schedule_(schedule),
        scratch_(scratch),
        types_(static_types(*schedule.graph)),
        tensors_(types_.size()),
        readers_(types_.size()),
        reads_left_(types_.size()),
        producers_(types_.size()),
        plans_(schedule.stages.size()),
        output_types_(schedule.stages.size()),
        caches_(schedule.stages.size(), LruCache<StagePlan>(cached_shapes)) {
    for (size_t stage = 0; stage < schedule.stages.size(); ++stage) {
      add_stage(stage);
    }
    for (const Value* input : schedule.graph->inputs()) {
      input_readers_.emplace_back(schedule, *input);
    }
    const std::vector<Graph::Output>& outputs = schedule.graph->outputs();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const size_t id = outputs[i].value->id();
      output_places_.emplace(id, OutputUse{i, readers_[id] > 0});
      ++readers_[id];
    }
    // A lone partition runs on the caller's thread, and so wakes no worker that would only take a
    // core from an isolated backend.
    const bool overlaps =
        schedule.partitions.size() > 1 || std::ranges::any_of(flow_nodes_, &FlowNode::waits_for);
    if (overlaps && has_thread_pool()) {
      flow_graph_.emplace(flow_nodes_, [this] { keep_failure(); });
    }
  }

  Tensors run(const Tensors& inputs, const RunContext& context) {
    start(inputs, context);
    // Partitions that overlap would disturb each other's tuning.
    if (flow_graph_ && has_thread_pool() && context.tuning == nullptr) {
      flow_graph_->run();
    } else {
      std::ranges::for_each(flow_nodes_, [](const FlowNode& flow_node) { flow_node.work(); });
    }

    Tensors outputs;
    for (const Graph::Output& output : schedule_.graph->outputs()) {
      const Value& value = *output.value;
      outputs.push_back(value.is_constant() ? value.known : tensors_[value.id()]);
      outputs.back().holds_probabilities |= value.holds_probabilities();
    }
    for (const size_t id : shared_ids_) {
      tensors_[id] = {};
    }
    if (failed_) {
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    if (context.observer != nullptr) {
      context.observer->on_schedule(schedule_, types_, timings_);
    }
    return outputs;
  }

 private:
  struct OutputUse {
    size_t index;  ///< Among the graph's outputs. Of several, the first.
    bool is_read;  ///< By a stage or a partition.
  };

  void add_stage(size_t index) {
    const Stage& stage = schedule_.stages[index];
    Values reads(stage.inputs.size());
    std::ranges::transform(stage.inputs, reads.begin(), &Stage::Input::value);
    const size_t planning = flow_nodes_.size();
    add_flow_node(reads, stage.shape_results, [=, this] { plan(index); });
    for (size_t slot = 0; slot < stage.partitions.size(); ++slot) {
      const Partition& partition = schedule_.partitions[stage.partitions[slot]];
      FlowNode& flow_node =
          add_flow_node(partition.inputs, partition.outputs, [=, this, &partition] {
            run_partition(partition, plans_[index]->instances[slot],
                          std::move(output_types_[index][slot]));
          });
      flow_node.after.insert(planning);
      flow_node.waits_for = needs_device_thread(*partition.device) ? partition.device : nullptr;
    }
  }

  /// A lone partition spares the two changes of thread, if another worker is left for other
  /// requests.
  bool needs_device_thread(const Device& device) const {
    const bool is_alone = schedule_.partitions.size() == 1 && num_workers() > 1;
    return (device.info.flags & HXR_DEVICE_WAITS) != 0 && !is_alone;
  }

  FlowNode& add_flow_node(const Values& reads, const Values& makes, std::function<void()> work) {
    FlowNode& flow_node = flow_nodes_.emplace_back();
    flow_node.work = [this, reads, work = std::move(work)] {
      attempt(work);
      for (const Value* value : reads) {
        if (--reads_left_[value->id()] == 0) {
          tensors_[value->id()] = {};
        }
      }
    };
    for (const Value* value : reads) {
      ++readers_[value->id()];
      shared_ids_.insert(value->id());
      if (const std::optional<size_t> producer = producers_[value->id()]) {
        flow_node.after.insert(*producer);
      }
    }
    for (const Value* value : makes) {
      producers_[value->id()] = flow_nodes_.size() - 1;
      shared_ids_.insert(value->id());
    }
    return flow_node;
  }

  void start(const Tensors& inputs, const RunContext& context) {
    context_ = &context;
    failed_ = false;
    timings_.clear();
    for (const size_t id : shared_ids_) {
      reads_left_[id] = readers_[id];
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& input = *schedule_.graph->inputs()[i];
      const bool stays =
          inputs[i].buffer == nullptr || input_readers_[i].can_take(*inputs[i].buffer, context);
      tensors_[input.id()] = stays ? inputs[i] : inputs[i].on_host();
    }
  }

  /// After a failure the remaining flow nodes do nothing, which leaves the flow graph ready for
  /// reuse.
  void attempt(const std::function<void()>& work) {
    try {
      if (!failed_) {
        with_cancellation(context_->cancellation, work);
      }
    } catch (...) {
      keep_failure();
    }
  }

  void keep_failure() noexcept {
    if (!failed_.exchange(true)) {
      failure_ = std::current_exception();
    }
  }

  /// A prompt's mask is large, so its elements are not kept from one run to the next.
  void evaluate_lengths(const Stage& stage) {
    infer_stage(stage, tensors_, types_);
    for (const Value* result : stage.shape_results) {
      tensors_[result->id()] = types_[result->id()];
    }
    for (const Node* node : stage.nodes) {
      for (const Value* output : node->outputs()) {
        types_[output->id()] = types_[output->id()].type();
      }
    }
  }

  /// Finds or makes the stage's plan, and returns whether it also serves this run's growing inputs.
  bool try_plan(size_t index) {
    const Stage& stage = schedule_.stages[index];
    const auto exact_key = [&] { return key_of(stage, tensors_, /*is_exact=*/true); };
    plans_[index] = caches_[index].get(key_of(stage, tensors_), [&] {
      infer_stage(stage, tensors_, types_);
      auto made = std::make_shared<StagePlan>(instantiate_stage(schedule_, stage, types_));
      made->refused_key = made->refusal ? exact_key() : CacheKey();
      return made;
    });
    if (const std::optional<DeviceLost>& refusal = plans_[index]->refusal) {
      if (plans_[index]->refused_key != exact_key()) {
        return false;
      }
      throw DeviceLost(*refusal);
    }
    std::optional<std::vector<Tensors>> types = output_types(*plans_[index], tensors_);
    if (types) {
      output_types_[index] = std::move(*types);
    }
    return types.has_value();
  }

  void plan(size_t index) {
    const Stage& stage = schedule_.stages[index];
    const std::lock_guard lock(mutex_);
    if (stage.is_length_arithmetic()) {
      return evaluate_lengths(stage);
    }
    if (context_->observer != nullptr) {
      infer_stage(stage, tensors_, types_);  // A report needs the types even if the plan is cached.
    }
    if (!try_plan(index)) {
      caches_[index].forget_latest();
      if (!try_plan(index)) {
        fail(HXR_ERROR_INTERNAL, "an operator has inferred two types from the same inputs");
      }
    }
    for (size_t i = 0; i < stage.shape_results.size(); ++i) {
      tensors_[stage.shape_results[i]->id()] = plans_[index]->shape_results[i];
    }
  }

  /// Gives the caller's memory to the outputs that have it, and returns which may stay on the
  /// device: those that no other partition reads.
  std::vector<bool> place_outputs(const Partition& partition, Tensors& types) const {
    if (context_->places.empty() && !context_->keeps_caches) {
      return {};
    }
    std::vector<bool> keepable(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      const auto use = output_places_.find(partition.outputs[i]->id());
      if (use == output_places_.end()) {
        continue;
      }
      const size_t index = use->second.index;
      const OutputPlace place =
          index < context_->places.size()
              ? context_->places[index]
              : OutputPlace{.may_stay = context_->keeps_caches && partition.is_cache[i]};
      const bool is_cache = partition.is_cache[i] && context_->keeps_caches;
      keepable[i] =
          place.may_stay && !use->second.is_read && (types[i].dtype == HXR_F32 || is_cache);
      if (place.bound != nullptr && types[i].has_shape() && fits(types[i], *place.bound)) {
        types[i] = *place.bound;
      }
    }
    return keepable;
  }

  void run_partition(const Partition& partition, const StagePlan::Instance& instance,
                     Tensors types) {
    const ScratchPool::Lease scratch(scratch_, instance.scratch_bytes);
    const Operands inputs = operands_in(tensors_, partition.inputs);
    if (context_->tuning != nullptr && context_->tuning->on_partition(partition)) {
      tune_partition(partition, instance.handle.get(), inputs, types, scratch.memory(), *context_);
    }
    const std::unique_ptr<CallMonitor> monitor =
        context_->make_monitor != nullptr ? context_->make_monitor() : nullptr;
    std::vector<bool> keepable = place_outputs(partition, types);
    PartitionCall call(partition, inputs, std::move(types), *context_, std::move(keepable),
                       monitor.get());
    const Tensors outputs =
        call.run(instance.handle.get(), scratch.memory(), instance.scratch_bytes);
    for (size_t i = 0; i < outputs.size(); ++i) {
      tensors_[partition.outputs[i]->id()] = outputs[i];
    }
    if (context_->observer != nullptr) {
      const std::lock_guard lock(mutex_);
      timings_.insert(timings_.end(), call.timings().begin(), call.timings().end());
    }
  }

  const Schedule& schedule_;
  ScratchPool& scratch_;
  const RunContext* context_ = nullptr;

  std::vector<InputReaders> input_readers_;

  // By value id.
  Tensors types_;
  Tensors tensors_;
  std::vector<int> readers_;
  std::vector<std::atomic<int>> reads_left_;
  std::vector<std::optional<size_t>> producers_;  ///< Places among the flow nodes.
  std::unordered_map<size_t, OutputUse> output_places_;
  std::set<size_t> shared_ids_;  ///< The values that pass between flow nodes.

  // By stage.
  std::vector<std::shared_ptr<const StagePlan>> plans_;
  std::vector<std::vector<Tensors>> output_types_;  ///< Each partition's, in this run.
  std::vector<LruCache<StagePlan>> caches_;

  std::vector<KernelTiming> timings_;
  std::mutex mutex_;  ///< For `types_` and `timings_`.
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  std::vector<FlowNode> flow_nodes_;  ///< In an order in which they can run.
  std::optional<FlowGraph> flow_graph_;
};

Request::Request(const Schedule& schedule, size_t cached_shapes, ScratchPool& scratch)
    : state_(std::make_unique<State>(schedule, cached_shapes, scratch)) {}

Request::~Request() = default;

Tensors Request::run(const Tensors& inputs, const RunContext& context) {
  return state_->run(inputs, context);
}

}  // namespace hexrun::core
