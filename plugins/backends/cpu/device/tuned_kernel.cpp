#include "cpu/device/tuned_kernel.hpp"

#include "hexrun/sdk/call.hpp"

namespace hexrun::cpu {
namespace {

/// A kernel's tensor. An input that is left out has neither of these.
struct KernelOperand {
  std::optional<View> view;
  std::optional<size_t> output;  ///< Its place among the partition's outputs.
};

/// A kernel's call, which passes its requests on to the partition's.
struct KernelCall : hxr_call {
  static const KernelCall& of(const hxr_call* call) {
    return *static_cast<const KernelCall*>(call);
  }

  const hxr_call* outer;
  std::span<const KernelOperand> results;
};

hxr_status allocate_in_partition(const hxr_call* call, size_t index, const hxr_tensor* type,
                                 const hxr_tensor** output) {
  const KernelCall& self = KernelCall::of(call);
  return self.outer->allocate_output(self.outer, self.results[index].output.value_or(SIZE_MAX),
                                     type, output);
}

int32_t is_partition_cancelled(const hxr_call* call) {
  const hxr_call* outer = KernelCall::of(call).outer;
  return outer->cancelled != nullptr ? outer->cancelled(outer) : 0;
}

/// The inputs come first in `operands`, and then the outputs.
void run_tuned_kernel(Node node, const void* state, std::span<const KernelOperand> operands,
                      const Frame& frame) {
  const hxr_call* outer = frame.call().get();
  std::vector<TensorView> tensors(operands.size());
  std::vector<const hxr_tensor*> pointers(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto& [view, output] = operands[i];
    if (output) {
      pointers[i] = outer->outputs[*output];
    } else if (view) {
      const Pointer first = frame.pointer(*view);
      pointers[i] = &(tensors[i] = {first.dtype(), view->shape, first.address()});
    }
  }
  const KernelCall call{{.struct_size = sizeof(hxr_call),
                         .num_inputs = node.num_inputs(),
                         .inputs = pointers.data(),
                         .num_outputs = node.num_outputs(),
                         .outputs = pointers.data() + node.num_inputs(),
                         .allocate_output = allocate_in_partition,
                         .cancelled = is_partition_cancelled,
                         .iteration = frame.call().iteration()},
                        outer,
                        operands.subspan(node.num_inputs())};
  sdk::check(node.get()->definition->kernel->run(state, node.get(), &call));
}

std::shared_ptr<void> create_kernel_state(Node node) {
  const hxr_kernel& kernel = *node.get()->definition->kernel;
  void* state = nullptr;
  if (kernel.create != nullptr) {
    sdk::check(kernel.create(node.get(), &state));
  }
  const bool is_destroyed = kernel.create != nullptr && kernel.destroy != nullptr;
  return {state, is_destroyed ? kernel.destroy : [](void*) {}};
}

Operation compile_tuned_kernel(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [node, state = create_kernel_state(node)](Planner& planner) {
    std::vector<KernelOperand> operands;
    for (const Value input : node.inputs()) {
      operands.push_back({input ? std::optional(planner.dense(input)) : std::nullopt});
    }
    for (const Value output : node.outputs()) {
      const std::optional<size_t> place = planner.leave_to_step(output);
      operands.push_back(
          {place ? std::nullopt : std::optional(planner.produce_dense(output)), place});
    }
    std::vector<View> touched;
    for (const KernelOperand& operand : operands) {
      if (operand.view) {
        touched.push_back(*operand.view);
      }
    }
    planner.add_step(node.get()->op, touched, [=](const Frame& frame) {
      run_tuned_kernel(node, state.get(), operands, frame);
    });
  };
}

void check_tuned_kernel(Node node) {
  if (const auto supports = node.get()->definition->kernel->supports) {
    sdk::check(supports(node.get()));
  }
}

}  // namespace

const OperatorRow kTunedKernelRow{OpKind::kOther, compile_tuned_kernel, check_tuned_kernel,
                                  kAnyType};

}  // namespace hexrun::cpu
