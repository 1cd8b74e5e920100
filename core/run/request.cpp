#include "run/request.hpp"

#include <atomic>
#include <utility>

#include "compile/inference.hpp"
#include "host/threads.hpp"
#include "report/trace.hpp"
#include "run/flow_graph.hpp"
#include "run/partition_call.hpp"
#include "run/stage_plan.hpp"

namespace hexrun::core {
namespace {

/// Whether nothing but the partitions of the buffer's own device needs the input's elements.
bool can_stay(const Schedule& schedule, const Value& input, const hxr_buffer& buffer) {
  const auto decides_shapes = [&](const Stage& stage) {
    return std::ranges::any_of(
        stage.inputs, [&](const Stage::Input& one) { return one.value == &input && one.by_value; });
  };
  const auto reads_elsewhere = [&](const Partition& partition) {
    return partition.device->info.name != buffer.device &&
           std::ranges::count(partition.inputs, &input) > 0;
  };
  return !input.is_output() && std::ranges::none_of(schedule.stages, decides_shapes) &&
         std::ranges::none_of(schedule.partitions, reads_elsewhere);
}

}  // namespace

/// Has a step that plans each stage, and one that runs each partition. A step starts when those
/// that make its inputs have ended, and a tensor is freed when its last reader has.
class Request::Steps {
 public:
  Steps(const Schedule& schedule, size_t cached_shapes, ScratchPool& scratch)
      : schedule_(schedule),
        scratch_(scratch),
        facts_(initial_facts(*schedule.graph)),
        tensors_(facts_.size()),
        readers_(facts_.size()),
        unread_(facts_.size()),
        makers_(facts_.size()),
        plans_(schedule.stages.size()),
        caches_(schedule.stages.size(), LruCache<StagePlan>(cached_shapes)) {
    for (size_t stage = 0; stage < schedule.stages.size(); ++stage) {
      add_stage(stage);
    }
    for (const Value& value : schedule.graph->values()) {
      keepable_.push_back(value.is_output() && value.known.dtype == HXR_F32 &&
                          readers_[value.id()] == 0);
    }
    for (const Graph::Output& output : schedule.graph->outputs()) {
      ++readers_[output.value->id()];
    }
    // A lone partition runs on the caller's thread, and so wakes no worker that would only take a
    // core from an isolated backend.
    const bool overlaps =
        schedule.partitions.size() > 1 || std::ranges::any_of(steps_, &Step::waits_for);
    if (overlaps && has_thread_pool()) {
      flow_graph_.emplace(steps_, [this] { keep_failure(); });
    }
  }

  Tensors run(const Tensors& inputs, const RunContext& context) {
    start(inputs, context);
    if (flow_graph_ && has_thread_pool()) {
      flow_graph_->run();
    } else {
      std::ranges::for_each(steps_, [](const Step& step) { step.work(); });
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
    if (context.trace != nullptr) {
      context.trace->add(schedule_, facts_, units_);
    }
    return outputs;
  }

 private:
  void add_stage(size_t index) {
    const Stage& stage = schedule_.stages[index];
    Values reads(stage.inputs.size());
    std::ranges::transform(stage.inputs, reads.begin(), &Stage::Input::value);
    const size_t planning = steps_.size();
    add_step(reads, stage.shape_results, [=, this] { plan(index); });
    for (size_t slot = 0; slot < stage.partitions.size(); ++slot) {
      const Partition& partition = schedule_.partitions[stage.partitions[slot]];
      Step& step = add_step(partition.inputs, partition.outputs, [=, this, &partition] {
        run_partition(partition, plans_[index]->instances[slot]);
      });
      step.after.insert(planning);
      step.waits_for = needs_waiter(*partition.device) ? partition.device : nullptr;
    }
  }

  /// A lone partition spares the two changes of thread, if another worker is left for other
  /// requests.
  bool needs_waiter(const Device& device) const {
    const bool is_alone = schedule_.partitions.size() == 1 && num_workers() > 1;
    return (device.info.flags & HXR_DEVICE_WAITS) != 0 && !is_alone;
  }

  Step& add_step(const Values& reads, const Values& makes, std::function<void()> work) {
    Step& step = steps_.emplace_back();
    step.work = [this, reads, work = std::move(work)] {
      attempt(work);
      for (const Value* value : reads) {
        if (--unread_[value->id()] == 0) {
          tensors_[value->id()] = {};
        }
      }
    };
    for (const Value* value : reads) {
      ++readers_[value->id()];
      shared_ids_.insert(value->id());
      if (const std::optional<size_t> maker = makers_[value->id()]) {
        step.after.insert(*maker);
      }
    }
    for (const Value* value : makes) {
      makers_[value->id()] = steps_.size() - 1;
      shared_ids_.insert(value->id());
    }
    return step;
  }

  void start(const Tensors& inputs, const RunContext& context) {
    context_ = &context;
    failed_ = false;
    units_.clear();
    for (const size_t id : shared_ids_) {
      unread_[id] = readers_[id];
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& input = *schedule_.graph->inputs()[i];
      const bool stays =
          inputs[i].buffer == nullptr || can_stay(schedule_, input, *inputs[i].buffer);
      tensors_[input.id()] = stays ? inputs[i] : inputs[i].on_host();
    }
  }

  /// After a failure the remaining steps do nothing, which leaves the flow graph ready for reuse.
  void attempt(const std::function<void()>& work) {
    try {
      if (!failed_) {
        context_->stop.heed(work);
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

  void plan(size_t index) {
    const Stage& stage = schedule_.stages[index];
    const std::lock_guard lock(mutex_);
    if (context_->trace != nullptr) {
      infer_stage(stage, tensors_, facts_);  // A report needs the facts even if the plan is cached.
    }
    plans_[index] = caches_[index].get(key_of(stage, tensors_), [&] {
      infer_stage(stage, tensors_, facts_);
      return std::make_shared<StagePlan>(instantiate_stage(schedule_, stage, facts_));
    });
    for (size_t i = 0; i < stage.shape_results.size(); ++i) {
      tensors_[stage.shape_results[i]->id()] = plans_[index]->shape_results[i];
    }
  }

  void run_partition(const Partition& partition, const StagePlan::Instance& instance) {
    const ScratchPool::Lease scratch(scratch_, instance.scratch_bytes);
    const Operands inputs = operands_in(tensors_, partition.inputs);
    PartitionCall call(partition, inputs, instance.output_types, *context_, keepable_);
    const Tensors outputs =
        call.run(instance.handle.get(), scratch.memory(), instance.scratch_bytes);
    for (size_t i = 0; i < outputs.size(); ++i) {
      tensors_[partition.outputs[i]->id()] = outputs[i];
    }
    if (context_->trace != nullptr) {
      const std::lock_guard lock(mutex_);
      units_.insert(units_.end(), call.units().begin(), call.units().end());
    }
  }

  const Schedule& schedule_;
  ScratchPool& scratch_;
  const RunContext* context_ = nullptr;

  // By value id.
  Tensors facts_;
  Tensors tensors_;
  std::vector<int> readers_;
  std::vector<std::atomic<int>> unread_;
  std::vector<std::optional<size_t>> makers_;  ///< Places among the steps.
  std::vector<bool> keepable_;
  std::set<size_t> shared_ids_;  ///< The values that pass between steps.

  // By stage.
  std::vector<std::shared_ptr<const StagePlan>> plans_;
  std::vector<LruCache<StagePlan>> caches_;

  std::vector<Unit> units_;
  std::mutex mutex_;  ///< For `facts_` and `units_`.
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  std::vector<Step> steps_;  ///< In an order in which they can run.
  std::optional<FlowGraph> flow_graph_;
};

Request::Request(const Schedule& schedule, size_t cached_shapes, ScratchPool& scratch)
    : steps_(std::make_unique<Steps>(schedule, cached_shapes, scratch)) {}

Request::~Request() = default;

Tensors Request::run(const Tensors& inputs, const RunContext& context) {
  return steps_->run(inputs, context);
}

}  // namespace hexrun::core
