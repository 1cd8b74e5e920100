#include "ir/inference.hpp"

#include "base/boundary.hpp"
#include "base/thread_context.hpp"
#include "ir/call.hpp"

namespace hexrun::core {
namespace {

struct InferredOutputs : hxr_inference {
  Tensors outputs;
};

hxr_status set_output(hxr_inference* inference, size_t index, const hxr_tensor* type) {
  return guard([&] {
    static_cast<InferredOutputs*>(inference)->outputs.at(index) = Tensor::borrow(type).type();
  });
}

bool is_concrete(const hxr_tensor* tensor, bool with_elements) {
  if (tensor == nullptr) {
    return true;
  }
  const TensorView view(*tensor);
  if (!view.has_shape() || !with_elements) {
    return view.has_shape();
  }
  return view.has_elements() &&
         (view.dtype != HXR_I64 || all_known(view.elements<const int64_t>()));
}

}  // namespace

Operands operands_in(const Tensors& table, const Values& values) {
  Operands operands(values.size());
  std::ranges::transform(values, operands.begin(), [&](const Value* value) {
    return value != nullptr ? &table[value->id()] : nullptr;
  });
  return operands;
}

Operands known_operands(const Values& values) {
  Operands operands(values.size());
  std::ranges::transform(values, operands.begin(), [](const Value* value) {
    return value != nullptr ? &value->known : nullptr;
  });
  return operands;
}

Tensors infer(const Node& node, const Operands& inputs, uint64_t partial_inputs) {
  InferredOutputs inference{{sizeof(hxr_inference), inputs.data(), partial_inputs, set_output},
                            Tensors(node.outputs().size())};
  check(node.definition().infer(node.abi(), &inference));
  for (const Tensor& output : inference.outputs) {
    if (output.dtype == HXR_NO_DTYPE) {
      fail(HXR_ERROR_INTERNAL, "'", node.operation().op, "' did not infer every output");
    }
    // Said now, before a backend plans for a tensor that it could never be given.
    if (const auto& budget = this_thread_context().budget;
        budget && output.bytes_at_least() > budget->limit()) {
      fail(HXR_ERROR_MEMORY, "there is not enough memory for a tensor of ", output);
    }
  }
  return std::move(inference.outputs);
}

bool can_evaluate(const Node& node) {
  const hxr_kernel kernel = adopt(node.definition().kernel);
  return kernel.run != nullptr && !node.has_flag(HXR_OP_RANDOM) &&
         (kernel.supports == nullptr || kernel.supports(node.abi()) == HXR_OK);
}

Tensors evaluate(const Node& node, const Operands& inputs, Tensors types) {
  const hxr_kernel kernel = adopt(node.definition().kernel);
  void* state = nullptr;
  if (kernel.create != nullptr) {
    check(kernel.create(node.abi(), &state));
  }
  const std::unique_ptr<void, void (*)(void*)> owner(kernel.destroy != nullptr ? state : nullptr,
                                                     kernel.destroy);
  Call call(inputs, std::move(types), this_thread_context().cancellation);
  check(kernel.run(state, node.abi(), &call));
  return call.take_outputs(node.outputs());
}

Cost cost_of(const Node& node, const Operands& inputs, const Operands& outputs) {
  const hxr_op& op = node.definition();
  if (op.cost == nullptr) {
    return {};
  }
  bool concrete = std::ranges::all_of(outputs, [](auto* one) { return is_concrete(one, false); });
  for (size_t i = 0; i < inputs.size(); ++i) {
    concrete = concrete && is_concrete(inputs[i], in_mask(op.shape_inputs, i));
  }
  if (!concrete) {
    return node.has_flag(HXR_OP_HAS_MACS) ? Cost{std::nullopt, ""} : Cost{};
  }
  hxr_cost cost{.struct_size = sizeof cost};
  check(op.cost(node.abi(), inputs.data(), outputs.data(), &cost));
  return {cost.macs, std::string(cost.remark, strnlen(cost.remark, sizeof cost.remark))};
}

}  // namespace hexrun::core
