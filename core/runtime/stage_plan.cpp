#include "runtime/stage_plan.hpp"

#include "base/boundary.hpp"
#include "base/log.hpp"
#include "ir/inference.hpp"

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
    Tensors& operands = instance.growing_operands.emplace_back();
    for (const Value* input : node->inputs()) {
      operands.push_back(input != nullptr ? types[input->id()] : Tensor());
    }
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

CacheKey key_of(const Stage& stage, const Tensors& tensors) {
  CacheKey key;
  for (const Stage::Input& input : stage.inputs) {
    if (input.grows) {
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

// A value that is made inside the partition is absent from `tensors`, and its type is as planned.
Tensors output_types(const Partition& partition, const StagePlan::Instance& instance,
                     const Tensors& tensors) {
  Tensors types = instance.output_types;
  for (size_t i = 0; i < partition.growing_nodes.size(); ++i) {
    const Node& node = *partition.growing_nodes[i];
    Operands operands = operands_in(tensors, node.inputs());
    for (size_t input = 0; input < operands.size(); ++input) {
      if (operands[input] != nullptr && operands[input]->dtype == HXR_NO_DTYPE) {
        operands[input] = &instance.growing_operands[i][input];
      }
    }
    const Operation& operation = node.operation();
    const Tensors made =
        hexrun::in_node([&] { return infer(node, operands); }, operation.name, operation.source_op);
    for (size_t output = 1; output < made.size(); ++output) {
      const auto place = std::ranges::find(partition.outputs, node.outputs()[output]);
      if (place != partition.outputs.end()) {
        types[place - partition.outputs.begin()] = made[output];
      }
    }
  }
  return types;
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
