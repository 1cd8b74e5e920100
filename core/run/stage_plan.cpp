#include "run/stage_plan.hpp"

#include "compile/inference.hpp"
#include "host/boundary.hpp"

namespace hexrun::core {
namespace {

void infer_node(const Node& node, Tensors& facts) {
  const Operands inputs = operands_in(facts, node.inputs());
  Tensors outputs = infer(node, inputs);
  require(node.has_flag(HXR_OP_DATA_SIZED) || std::ranges::all_of(outputs, &Tensor::has_shape),
          "its inputs give its output no shape");
  if (node.role == Role::kShape) {
    outputs = evaluate(node, inputs, std::move(outputs));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    facts[node.outputs()[i]->id()] = outputs[i];
  }
}

StagePlan::Instance instantiate(const Partition& partition, const Tensors& facts) {
  Operands values;
  for (const Value* original : partition.originals) {
    values.push_back(&facts[original->id()]);
  }
  StagePlan::Instance instance;
  for (const Value* output : partition.outputs) {
    instance.output_types.push_back(facts[output->id()]);
  }
  const hxr_backend& backend = *partition.device->backend;
  hxr_instance* handle = nullptr;
  check(backend.instantiate(partition.program.get(), values.data(), &handle,
                            &instance.scratch_bytes));
  instance.handle.reset(handle, backend.release_instance);
  return instance;
}

}  // namespace

Tensors initial_facts(const Graph& graph) {
  Tensors facts(graph.values().size());
  std::ranges::transform(graph.values(), facts.begin(), &Value::known);
  return facts;
}

Key key_of(const Stage& stage, const Tensors& tensors) {
  Key key;
  for (const Stage::Input& input : stage.inputs) {
    const Tensor& tensor = tensors[input.value->id()];
    key.add_shape(tensor);
    if (input.by_value) {
      key.add_elements(tensor);
    }
  }
  return key;
}

void infer_stage(const Stage& stage, const Tensors& tensors, Tensors& facts) {
  for (const Stage::Input& input : stage.inputs) {
    const Tensor& tensor = tensors[input.value->id()];
    facts[input.value->id()] = input.by_value ? tensor.cloned() : tensor.type();
  }
  for (const Node* node : stage.nodes) {
    in_context([&] { infer_node(*node, facts); }, node->label());
  }
}

StagePlan instantiate_stage(const Schedule& schedule, const Stage& stage, const Tensors& facts) {
  StagePlan plan;
  for (const Value* value : stage.shape_results) {
    plan.shape_results.push_back(facts[value->id()]);
  }
  for (const size_t index : stage.partitions) {
    const Partition& partition = schedule.partitions[index];
    plan.instances.push_back(partition.device->work([&] { return instantiate(partition, facts); }));
  }
  return plan;
}

}  // namespace hexrun::core
