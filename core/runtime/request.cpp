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

/// Where a value's elements are needed, which decides whether it can stay on a device.
struct Readers {
  bool can_take(std::string_view home) const {
    const auto is_home = [&](const Device* device) { return device->info.name == home; };
    return !decides_shapes && std::ranges::all_of(devices, is_home);
  }

  bool decides_shapes = false;
  std::set<const Device*> devices;
};

/// By the values' ids. One that no stage or partition reads has no entry.
std::unordered_map<size_t, Readers> readers_in(const Schedule& schedule) {
  std::unordered_map<size_t, Readers> readers;
  for (const Stage& stage : schedule.stages) {
    for (const Stage::Input& input : stage.inputs) {
      readers[input.value->id()].decides_shapes |= input.by_value;
    }
  }
  for (const Partition& partition : schedule.partitions) {
    for (const Value* input : partition.inputs) {
      readers[input->id()].devices.insert(partition.device);
    }
  }
  return readers;
}

/// Where one of a partition's outputs may be put.
struct OutputHome {
  bool readers_take_it = false;  ///< As a buffer of its device.
  HostMemory* memory = nullptr;  ///< Of its device or of a reader's, if one has any.
  std::optional<size_t> index;   ///< Among the graph's outputs. Of several, the first.
};

/// All that a device borrows while it has a partition.
struct OpenCall {
  OpenCall(ScratchPool& pool, size_t scratch_bytes) : scratch(pool, scratch_bytes) {}

  ScratchPool::Lease scratch;
  Operands inputs;
  std::unique_ptr<CallMonitor> monitor;
  std::optional<PartitionCall> call;
};

}  // namespace

/// Has a flow node that plans each stage, and one that runs each partition. A flow node starts when
/// those that make its inputs have ended. A tensor is freed when its last reader has ended.
class Request::State {
 public:
  State(const Schedule& schedule, const CompileOptions& options)
      : schedule_(schedule),
        host_(*options.host),
        types_(static_types(*schedule.graph)),
        tensors_(types_.size()),
        readers_(types_.size()),
        reads_left_(types_.size()),
        producers_(types_.size()),
        plans_(schedule.stages.size()),
        output_types_(schedule.stages.size()),
        caches_(schedule.stages.size(), LruCache<StagePlan>(options.cached_shapes)),
        calls_(schedule.partitions.size()) {
    for (size_t stage = 0; stage < schedule.stages.size(); ++stage) {
      add_stage(stage);
    }
    std::unordered_map<size_t, Readers> readers = readers_in(schedule);
    find_homes(readers);
    for (const Value* input : schedule.graph->inputs()) {
      input_readers_.push_back(readers[input->id()]);
    }
    for (const Graph::Output& output : schedule.graph->outputs()) {
      ++readers_[output.value->id()];
    }
    const auto waits = [](const Partition& partition) { return partition.device->info.waits(); };
    if ((calls_.size() > 1 || std::ranges::any_of(schedule.partitions, waits)) &&
        has_thread_pool()) {
      host_.execute([&] { flow_graph_.emplace(flow_nodes_); });
    }
  }

  Task<Tensors> run(const Tensors& inputs, const RunContext& context) {
    start(inputs, context);
    // Partitions that overlap would disturb each other's tuning.
    if (flow_graph_ && has_thread_pool() && context.tuning == nullptr) {
      FlowGraph::Run flow = flow_graph_->run(context.ticket);
      co_await flow;
    } else {
      Turn turn(host_.queue(), context.ticket);
      co_await turn;
      for (const FlowNode& flow_node : flow_nodes_) {
        flow_node.begin(nullptr);
        flow_node.end();
      }
    }
    co_return finish();
  }

 private:
  void find_homes(const std::unordered_map<size_t, Readers>& all_readers) {
    std::unordered_map<const Value*, size_t> indices;
    for (size_t index = 0; const Graph::Output& output : schedule_.graph->outputs()) {
      indices.emplace(output.value, index++);
    }
    for (const Partition& partition : schedule_.partitions) {
      const Device& device = *partition.device;
      std::vector<OutputHome>& homes = homes_.emplace_back();
      for (const Value* output : partition.outputs) {
        OutputHome& home = homes.emplace_back(true, device.host_memory.get());
        if (const auto index = indices.find(output); index != indices.end()) {
          home.index = index->second;
        }
        if (const auto readers = all_readers.find(output->id()); readers != all_readers.end()) {
          home.readers_take_it =
              device.info.keeps_tensors() && readers->second.can_take(device.info.name);
          for (const Device* reader : readers->second.devices) {
            home.memory = home.memory != nullptr ? home.memory : reader->host_memory.get();
          }
        }
        has_device_memory_ |= home.memory != nullptr || device.info.keeps_tensors();
      }
    }
  }

  Tensors finish() {
    Tensors outputs;
    outputs.reserve(schedule_.graph->outputs().size());
    for (const Graph::Output& output : schedule_.graph->outputs()) {
      const Value& value = *output.value;
      outputs.push_back(value.is_constant() ? value.known : tensors_[value.id()]);
      outputs.back().holds_probabilities |= value.holds_probabilities();
    }
    for (const size_t id : shared_ids_) {
      tensors_[id].clear();
    }
    if (failed_) {
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    if (context_->observer != nullptr) {
      context_->observer->on_schedule(schedule_, types_, timings_);
    }
    return outputs;
  }

  void add_stage(size_t index) {
    const Stage& stage = schedule_.stages[index];
    Values reads(stage.inputs.size());
    std::ranges::transform(stage.inputs, reads.begin(), &Stage::Input::value);
    const size_t planning = flow_nodes_.size();
    add_flow_node(reads, stage.shape_results, [] {}).begin = [=, this](Job* /*then*/) {
      attempt([&] { plan(index); });
      return true;
    };
    for (size_t slot = 0; slot < stage.partitions.size(); ++slot) {
      const size_t number = stage.partitions[slot];
      const Partition& partition = schedule_.partitions[number];
      const size_t place = flow_nodes_.size();
      FlowNode& flow_node = add_flow_node(partition.inputs, partition.outputs,
                                          [=, this] { end_partition(number, place); });
      flow_node.begin = [=, this](Job* then) { return begin_partition(number, slot, then); };
      flow_node.after.insert(planning);
      flow_node.queue =
          partition.device->info.waits() ? partition.device->queue.get() : &host_.queue();
    }
  }

  FlowNode& add_flow_node(const Values& reads, const Values& makes, std::function<void()> end) {
    const size_t place = flow_nodes_.size();
    FlowNode& flow_node = flow_nodes_.emplace_back();
    flow_node.end = [this, reads, place, end = std::move(end)] {
      if (context_->observer != nullptr) {
        ends_[place] = Clock::now();
      }
      end();
      for (const Value* value : reads) {
        if (--reads_left_[value->id()] == 0) {
          tensors_[value->id()].clear();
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
      producers_[value->id()] = place;
      shared_ids_.insert(value->id());
    }
    return flow_node;
  }

  void start(const Tensors& inputs, const RunContext& context) {
    context_ = &context;
    failed_ = false;
    if (context.observer != nullptr) {
      timings_ = {context.profile, std::vector<PartitionTiming>(calls_.size())};
      ends_.resize(flow_nodes_.size());
    }
    for (const size_t id : shared_ids_) {
      reads_left_[id] = readers_[id];
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Value& input = *schedule_.graph->inputs()[i];
      const bool stays =
          inputs[i].buffer == nullptr || (input_readers_[i].can_take(inputs[i].buffer->device) &&
                                          (!input.is_output() || context.keeps_caches));
      tensors_[input.id()] = inputs[i];
      if (!stays) {
        on_this_thread([&] { tensors_[input.id()] = inputs[i].on_host(); });
      }
    }
  }

  /// After a failure the remaining flow nodes do nothing, which leaves the flow graph ready for
  /// reuse.
  template <class Work>
  void attempt(const Work& work) noexcept {
    try {
      if (!failed_) {
        work();
      }
    } catch (...) {
      if (!failed_.exchange(true)) {
        failure_ = std::current_exception();
      }
    }
  }

  /// For work that takes no turn on the session's threads, and so has no parallel loop.
  template <class Work>
  void on_this_thread(const Work& work) const {
    const ScopedContext charged = host_.charge();
    with_cancellation(context_->cancellation, work);
  }

  /// A prompt's mask is large, so its elements are not kept from one run to the next.
  void evaluate_lengths(const Stage& stage) {
    const std::lock_guard lock(mutex_);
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
      auto made = std::make_shared<StagePlan>();
      host_.execute(context_->cancellation, [&] {
        const std::lock_guard lock(mutex_);
        infer_stage(stage, tensors_, types_);
        *made = instantiate_stage(schedule_, stage, types_);
      });
      made->refused_key = made->refusal ? exact_key() : CacheKey();
      return made;
    });
    if (const std::optional<DeviceLost>& refusal = plans_[index]->refusal) {
      if (plans_[index]->refused_key != exact_key()) {
        return false;
      }
      throw DeviceLost(*refusal);
    }
    return find_output_types(*plans_[index], tensors_, output_types_[index]);
  }

  void plan(size_t index) {
    const Stage& stage = schedule_.stages[index];
    if (stage.is_length_arithmetic()) {
      return on_this_thread([&] { evaluate_lengths(stage); });
    }
    if (context_->observer != nullptr) {
      // A report needs the types even if the plan is cached.
      const std::lock_guard lock(mutex_);
      on_this_thread([&] { infer_stage(stage, tensors_, types_); });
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

  /// An output that is not the graph's may always stay.
  OutputPlace wish_for(const OutputHome& home, bool is_kept_cache) const {
    if (home.index && *home.index < context_->places.size()) {
      return context_->places[*home.index];
    }
    return {.may_stay = !home.index || is_kept_cache};
  }

  /// Gives the outputs the caller's memory, or a device's host memory, and returns which may stay
  /// on the device.
  std::vector<bool> place_outputs(size_t number, Tensors& types) const {
    if (context_->places.empty() && !context_->keeps_caches && !has_device_memory_) {
      return {};
    }
    const Partition& partition = schedule_.partitions[number];
    // Such memory is neither guarded nor counted.
    const bool may_use_host_memory = context_->make_monitor == nullptr && !host_.has_memory_limit();
    std::vector<bool> keepable(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      const OutputHome& home = homes_[number][i];
      const bool is_kept_cache = partition.is_cache[i] && context_->keeps_caches;
      const OutputPlace wish = wish_for(home, is_kept_cache);
      keepable[i] = wish.may_stay && home.readers_take_it &&
                    (partition.device->info.keeps_tensors() ||
                     (home.index && (types[i].dtype == HXR_F32 || is_kept_cache)));
      if (!types[i].has_shape()) {
        continue;
      }
      if (wish.bound != nullptr && fits(types[i], *wish.bound)) {
        types[i] = *wish.bound;
      } else if (home.memory != nullptr && may_use_host_memory && !keepable[i] &&
                 !partition.is_cache[i]) {
        types[i] = home.memory->allocate(types[i]);
      }
    }
    return keepable;
  }

  bool call_device(size_t number, size_t slot, Job* then) {
    const Partition& partition = schedule_.partitions[number];
    const StagePlan::Instance& instance = plans_[partition.stage]->instances[slot];
    Tensors types = std::move(output_types_[partition.stage][slot]);
    OpenCall& open = calls_[number].emplace(host_.scratch, instance.scratch_bytes);
    open.inputs = operands_in(tensors_, partition.inputs);
    if (context_->tuning != nullptr && context_->tuning->on_partition(partition)) {
      tune_partition(partition, instance.handle.get(), open.inputs, types, open.scratch.memory(),
                     *context_);
    }
    open.monitor = context_->make_monitor != nullptr ? context_->make_monitor() : nullptr;
    std::vector<bool> keepable = place_outputs(number, types);
    PartitionCall& call = open.call.emplace(partition, open.inputs, std::move(types), *context_,
                                            std::move(keepable), open.monitor.get());
    return call.begin(instance.handle.get(), open.scratch.memory(), instance.scratch_bytes, then);
  }

  /// As `FlowNode::begin`. `slot` is the partition's place in its stage.
  bool begin_partition(size_t number, size_t slot, Job* then) noexcept {
    bool is_done = true;
    const auto call = [&] {
      if (context_->observer != nullptr) {
        timings_.partitions[number].start = Clock::now();
      }
      is_done = call_device(number, slot, then);
    };
    const bool waits = schedule_.partitions[number].device->info.waits();
    attempt([&] { waits ? on_this_thread(call) : host_.execute(context_->cancellation, call); });
    return is_done;
  }

  void end_partition(size_t number, size_t place) noexcept {
    attempt([&] {
      PartitionCall& call = *calls_[number]->call;  // NOLINT(bugprone-unchecked-optional-access)
      Tensors outputs = call.finish();
      for (size_t i = 0; i < outputs.size(); ++i) {
        tensors_[schedule_.partitions[number].outputs[i]->id()] = std::move(outputs[i]);
      }
      if (context_->observer != nullptr) {
        record(timings_.partitions[number], place, call.timings());
      }
    });
    calls_[number].reset();
  }

  void record(PartitionTiming& timing, size_t place, const std::vector<KernelTiming>& kernels) {
    timing.end = ends_[place];
    for (const size_t earlier : flow_nodes_[place].after) {
      timing.ready = std::max(timing.ready, ends_[earlier]);
    }
    const std::lock_guard lock(mutex_);
    timings_.kernels.insert(timings_.kernels.end(), kernels.begin(), kernels.end());
  }

  const Schedule& schedule_;
  Host& host_;
  const RunContext* context_ = nullptr;

  std::vector<Readers> input_readers_;
  bool has_device_memory_ = false;  ///< Some device keeps tensors, or has host memory of its own.

  // By value id.
  Tensors types_;
  Tensors tensors_;
  std::vector<int> readers_;
  std::vector<std::atomic<int>> reads_left_;
  std::vector<std::optional<size_t>> producers_;  ///< Places among the flow nodes.
  std::set<size_t> shared_ids_;                   ///< The values that pass between flow nodes.

  // By stage.
  std::vector<std::shared_ptr<const StagePlan>> plans_;
  std::vector<std::vector<Tensors>> output_types_;  ///< Each partition's, in this run.
  std::vector<LruCache<StagePlan>> caches_;

  std::vector<std::optional<OpenCall>> calls_;  ///< By partition.
  std::vector<std::vector<OutputHome>> homes_;  ///< By partition and output.

  // These are kept only for an observer.
  Timings timings_;
  std::vector<TimePoint> ends_;  ///< By flow node.

  ForkSafeMutex mutex_;  ///< For `types_` and `timings_`.
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;

  std::vector<FlowNode> flow_nodes_;  ///< In an order in which they can run.
  std::optional<FlowGraph> flow_graph_;
};

Request::Request(const Schedule& schedule, const CompileOptions& options)
    : state_(std::make_unique<State>(schedule, options)) {}

Request::~Request() = default;

Task<Tensors> Request::run(const Tensors& inputs, const RunContext& context) {
  return state_->run(inputs, context);
}

}  // namespace hexrun::core
