#include "runtime/stage_plan.hpp"

#include <ranges>

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "ir/inference.hpp"
#include "passes/cse.hpp"

namespace hexrun::core {
namespace {

void infer_node(const Node& node, Tensors& types) {
  const Operands inputs = operands_in(types, node.inputs());
  Tensors outputs = infer(node, inputs);
  require(node.has_flag(HXR_OP_DATA_SIZED) || std::ranges::all_of(outputs, &Tensor::has_shape),
          "the shape of an output does not follow from the inputs");
  if (node.role == Role::kShape) {
    outputs = evaluate(node, inputs, std::move(outputs));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    types[node.outputs()[i]->id()] = outputs[i];
  }
}

DeviceLost refusal_of(const Partition& partition, const Error& cause) {
  const std::string& device = partition.device->info.name;
  DeviceLost refusal(device,
                     cause.with_message(text("device '", device, "' declined: ", cause.what())));
  for (const Node* node : partition.nodes) {
    refusal.refused_nodes.insert(node->operation().name);
  }
  return refusal;
}

StagePlan::GrowingNode describe_growing(const Node& node, const Partition& partition,
                                        const Tensors& types) {
  StagePlan::GrowingNode growing{.node = &node, .result = types[node.outputs()[0]->id()]};
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.inputs()[i];
    growing.planned.push_back(input != nullptr ? types[input->id()] : Tensor());
    if (in_mask(node.definition().growing_inputs, i) &&
        std::ranges::count(partition.inputs, input) > 0) {
      growing.growing_inputs.emplace_back(i, input->id());
    }
  }
  for (size_t i = 1; i < node.outputs().size(); ++i) {
    const auto place = std::ranges::find(partition.outputs, node.outputs()[i]);
    if (place != partition.outputs.end()) {
      growing.caches.emplace_back(i, place - partition.outputs.begin());
    }
  }
  return growing;
}

/// Whether inference sees no difference between two tensors at that input of the node.
bool look_alike(const Node& node, size_t input, const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && std::ranges::equal(a.shape(), b.shape()) &&
         (a.data == b.data || !in_mask(node.definition().shape_inputs, input));
}

bool are_alike(const StagePlan::GrowingNode& a, const StagePlan::GrowingNode& b) {
  const std::optional<CacheKey> key = operation_key(*a.node);
  bool is_alike =
      key && key == operation_key(*b.node) &&
      std::ranges::equal(a.growing_inputs | std::views::keys, b.growing_inputs | std::views::keys);
  for (size_t i = 0; is_alike && i < a.planned.size(); ++i) {
    is_alike = look_alike(*a.node, i, a.planned[i], b.planned[i]);
  }
  return is_alike;
}

/// A tensor that the stage itself has yet to make will be as planned.
const Tensor& growing_input(const StagePlan::GrowingNode& growing, size_t index,
                            const Tensors& tensors) {
  const auto [place, id] = growing.growing_inputs[index];
  return tensors[id].is_absent() ? growing.planned[place] : tensors[id];
}

Tensors infer_growing(const StagePlan::GrowingNode& growing, const Tensors& tensors) {
  Operands operands;
  for (const Tensor& planned : growing.planned) {
    operands.push_back(planned.is_absent() ? nullptr : &planned);
  }
  for (size_t i = 0; i < growing.growing_inputs.size(); ++i) {
    operands[growing.growing_inputs[i].first] = &growing_input(growing, i, tensors);
  }
  return in_node([&] { return infer(*growing.node, operands); }, growing.node->label());
}

/// Whether inference would tell of `growing` what it has told of the node before it.
bool repeats(const StagePlan::GrowingNode& growing, const StagePlan::GrowingNode& previous,
             const Tensors& tensors) {
  bool is_alike = growing.is_like_previous;
  for (size_t i = 0; is_alike && i < growing.growing_inputs.size(); ++i) {
    is_alike = look_alike(*growing.node, growing.growing_inputs[i].first,
                          growing_input(growing, i, tensors), growing_input(previous, i, tensors));
  }
  return is_alike;
}

StagePlan::Instance instantiate(const Partition& partition, const Tensors& types) {
  Operands values;
  for (const Value* original : partition.originals) {
    values.push_back(&types[original->id()]);
  }
  StagePlan::Instance instance;
  for (const Value* output : partition.outputs) {
    instance.output_types.push_back(types[output->id()].type());
  }
  for (const Node* node : partition.growing_nodes) {
    StagePlan::GrowingNode growing = describe_growing(*node, partition, types);
    growing.is_like_previous =
        !instance.growing.empty() && are_alike(instance.growing.back(), growing);
    instance.growing.push_back(std::move(growing));
  }
  const Device& device = *partition.device;
  const hxr_backend& backend = *device.backend;
  hxr_instance* handle = nullptr;
  const hxr_status status =
      backend.instantiate(partition.program.get(), values.data(), &handle, &instance.scratch_bytes);
  if (status == HXR_ERROR_UNSUPPORTED && device.refuses_shapes()) {
    throw refusal_of(partition, take_failure(status));
  }
  check(status);
  instance.handle.reset(handle, backend.release_instance);
  return instance;
}

/// Calls `action` with each partition of the stage. Returns the first refusal, with the nodes of
/// all the partitions that its device refuses, so that one standby serves for them all.
template <class Action>
std::optional<DeviceLost> gather_refusals(const Schedule& schedule, const Stage& stage,
                                          const Action& action) {
  std::optional<DeviceLost> first;
  for (const size_t index : stage.partitions) {
    const Partition& partition = schedule.partitions[index];
    try {
      if (!first || first->device == partition.device->info.name) {
        action(partition);
      }
    } catch (DeviceLost& lost) {
      if (!lost.is_refusal()) {
        throw;
      }
      if (first) {
        first->refused_nodes.merge(lost.refused_nodes);
      } else {
        first = lost;
      }
    } catch (const Error&) {
      // After a refusal, it is the standby's plan of this partition that counts.
      if (!first) {
        throw;
      }
    }
  }
  return first;
}

}  // namespace

Tensors static_types(const Graph& graph) {
  Tensors types(graph.values().size());
  std::ranges::transform(graph.values(), types.begin(), &Value::known);
  return types;
}

CacheKey key_of(const Stage& stage, const Tensors& tensors, bool is_exact) {
  CacheKey key;
  for (const Stage::Input& input : stage.inputs) {
    if (input.grows && !is_exact) {
      continue;
    }
    const Tensor& tensor = tensors[input.value->id()];
    key.add_shape(tensor);
    if (input.by_value) {
      key.add_elements(tensor);
    }
  }
  return key;
}

void infer_stage(const Stage& stage, const Tensors& tensors, Tensors& types) {
  for (const Stage::Input& input : stage.inputs) {
    const Tensor& tensor = tensors[input.value->id()];
    types[input.value->id()] = input.by_value ? tensor.cloned() : tensor.type();
  }
  for (const Node* node : stage.nodes) {
    const Operation& operation = node->operation();
    hexrun::in_node([&] { infer_node(*node, types); }, operation.name, operation.source_op);
  }
}

StagePlan instantiate_stage(const Schedule& schedule, const Stage& stage, const Tensors& types) {
  StagePlan plan;
  for (const Value* value : stage.shape_results) {
    plan.shape_results.push_back(types[value->id()]);
  }
  auto refusal = gather_refusals(schedule, stage, [&](const Partition& partition) {
    plan.instances.push_back(partition.device->call([&] { return instantiate(partition, types); }));
  });
  return refusal ? StagePlan{.refusal = std::move(refusal)} : plan;
}

bool find_output_types(const StagePlan& plan, const Tensors& tensors, std::vector<Tensors>& all) {
  all.clear();
  for (const StagePlan::Instance& instance : plan.instances) {
    Tensors& types = all.emplace_back(instance.output_types);
    Tensors made;
    const StagePlan::GrowingNode* previous = nullptr;
    for (const StagePlan::GrowingNode& growing : instance.growing) {
      if (previous == nullptr || !repeats(growing, *previous, tensors)) {
        made = infer_growing(growing, tensors);
      }
      if (!std::ranges::equal(made[0].shape(), growing.result.shape())) {
        return false;
      }
      for (const auto& [output, place] : growing.caches) {
        types[place] = made[output];
      }
      previous = &growing;
    }
  }
  return true;
}

void check_not_refused(const Schedule& schedule, const Stage& stage, const Tensors& types) {
  const auto refusal = gather_refusals(schedule, stage, [&](const Partition& partition) {
    try {
      if (partition.device->refuses_shapes()) {
        instantiate(partition, types);
      }
    } catch (const Error& error) {
      notice("cannot tell whether ", partition.device->info.name,
             " takes these shapes: ", error.what());
    }
  });
  if (refusal) {
    throw DeviceLost(*refusal);
  }
}

}  // namespace hexrun::core
