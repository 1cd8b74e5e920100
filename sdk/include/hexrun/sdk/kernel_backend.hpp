// Makes a backend out of kernels, so that a vendor can start with one. It runs a partition node by
// node on plain tensors, in a planned arena. All that it needs is:
//
//   struct Kernels {
//     static DeviceInfo device();
//     static const hxr_kernel* find(std::string_view domain, const hxr_op&);  // Or null.
//   };
//   constexpr hxr_backend kBackend = BackendAdapter<KernelDevice<Kernels>>::table({"name"});
//
// `kernel_table.hpp` makes kernels of C++ classes, and finds them in a table.
#pragma once

#include "hexrun/sdk/arena.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::sdk {

class KernelProgram {
 public:
  struct Step {
    Node node;
    const hxr_kernel* kernel;
    std::shared_ptr<void> state;
  };

  template <class Device>
  KernelProgram(const Device& device, Graph partition)
      : graph_(std::move(partition)), constants_(graph_.num_values) {
    for (const Node node : graph_.nodes) {
      for (const Value input : node.inputs()) {
        if (input && input.is_constant()) {
          constants_[input.id()] = input.load();
        }
      }
      steps_.push_back(create(node, device.kernel_for(node)));
    }
  }

  const Graph& graph() const { return graph_; }
  const std::vector<Step>& steps() const { return steps_; }
  const Constant& constant(size_t id) const { return constants_[id]; }

 private:
  static Step create(Node node, const hxr_kernel* kernel) {
    Step step{node, kernel, nullptr};
    if (kernel->create != nullptr) {
      void* state = nullptr;
      check(kernel->create(node.get(), &state));
      step.state.reset(
          state, kernel->destroy != nullptr ? kernel->destroy : [](void*) {});
    }
    return step;
  }

  Graph graph_;
  std::vector<Constant> constants_;
  std::vector<Step> steps_;
};

class KernelInstance {
 public:
  KernelInstance(const KernelProgram& program, Shapes shapes)
      : program_(program), slots_(program.graph().num_values) {
    const Graph& graph = program.graph();
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      slots_[graph.outputs[i].id()].output = i;
    }
    for (size_t step = 0; step < graph.nodes.size(); ++step) {
      plan(graph.nodes[step], step, shapes);
    }
    scratch_bytes_ = arena_.plan();
  }

  size_t scratch_bytes() const { return scratch_bytes_; }

  void run(Call call) {
    const Graph& graph = program_.graph();
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      slots_[graph.inputs[i].id()].tensor = call.input(i);
    }
    for (const KernelProgram::Step& step : program_.steps()) {
      const hxr_node* node = step.node.get();
      call.run_unit(node->op, {&node, 1},
                    [&] { in_node([&] { run_step(step, call); }, node->name); });
    }
  }

 private:
  struct Slot {
    Shape shape;
    TensorView tensor;
    std::optional<size_t> buffer;  ///< In the arena.
    std::optional<size_t> output;  ///< Among the partition's.
  };

  /// A kernel's call, which can pass a request for an output on to the partition's.
  struct NodeCall : hxr_call {
    size_t outer_index(size_t index) const {
      return instance->slots_[node.output(index).id()].output.value_or(SIZE_MAX);
    }

    const KernelInstance* instance;
    Node node;
    const hxr_call* outer;
  };

  static bool is_view(Node node) {
    return node.has_flag(HXR_OP_ALIASES_INPUT) && !node.output().is_output();
  }

  void plan(Node node, size_t step, Shapes shapes) {
    for (const Value input : node.inputs()) {
      if (input && input.is_constant()) {
        slots_[input.id()].tensor = program_.constant(input.id());
      } else if (const auto buffer = input ? slots_[input.id()].buffer : std::nullopt) {
        arena_.use(*buffer, step);
      }
    }
    for (const Value output : node.outputs()) {
      Slot& slot = slots_[output.id()];
      slot.shape = shapes[output].copy_shape();
      slot.tensor = {output.dtype(), slot.shape};
      if (is_view(node)) {
        slot.buffer = slots_[node.input(0).id()].buffer;
      } else if (!slot.output) {
        slot.buffer = arena_.add(slot.tensor.bytes());
        arena_.use(*slot.buffer, step);
      }
    }
  }

  const hxr_tensor* bind_output(Value output, Call call) {
    Slot& slot = slots_[output.id()];
    if (slot.buffer) {
      slot.tensor.data = call.scratch() + arena_.offset(*slot.buffer);
    } else if (const hxr_tensor* given = call.get()->outputs[slot.output.value_or(0)]) {
      slot.tensor.data = given->data;
    } else {
      return nullptr;
    }
    return &slot.tensor;
  }

  static hxr_status allocate_output(const hxr_call* call, size_t index, const hxr_tensor* type,
                                    const hxr_tensor** output) {
    const auto& self = *static_cast<const NodeCall*>(call);
    return self.outer->allocate_output(self.outer, self.outer_index(index), type, output);
  }

  static hxr_status extend_input(const hxr_call* call, const hxr_tensor* prefix, size_t index,
                                 const hxr_tensor* type, const hxr_tensor** output) {
    const auto& self = *static_cast<const NodeCall*>(call);
    return self.outer->extend_input(self.outer, prefix, self.outer_index(index), type, output);
  }

  static int32_t is_cancelled(const hxr_call* call) {
    const hxr_call* outer = static_cast<const NodeCall*>(call)->outer;
    return outer->cancelled(outer);
  }

  void run_step(const KernelProgram::Step& step, Call call) {
    const Node node = step.node;
    if (is_view(node)) {
      slots_[node.output().id()].tensor.data = slots_[node.input(0).id()].tensor.data;
      return;
    }
    std::vector<const hxr_tensor*> inputs;
    for (const Value input : node.inputs()) {
      inputs.push_back(input ? &slots_[input.id()].tensor : nullptr);
    }
    std::vector<const hxr_tensor*> outputs;
    for (const Value output : node.outputs()) {
      outputs.push_back(bind_output(output, call));
    }
    const NodeCall inner{{.struct_size = sizeof(hxr_call),
                          .num_inputs = inputs.size(),
                          .inputs = inputs.data(),
                          .num_outputs = outputs.size(),
                          .outputs = outputs.data(),
                          .allocate_output = allocate_output,
                          .cancelled = call.get()->cancelled != nullptr ? is_cancelled : nullptr,
                          .extend_input = call.can_extend() ? extend_input : nullptr,
                          .iteration = call.iteration()},
                         this,
                         node,
                         call.get()};
    check(step.kernel->run(step.state.get(), node.get(), &inner));
  }

  const KernelProgram& program_;
  std::vector<Slot> slots_;
  ArenaPlanner arena_;
  size_t scratch_bytes_ = 0;
};

template <class Kernels>
class KernelDevice {
 public:
  using Program = KernelProgram;
  using Instance = KernelInstance;

  static const hxr_kernel* kernel_for(Node node) {
    return Kernels::find(node.get()->domain, *node.get()->definition);
  }

  static bool knows(std::string_view domain, const hxr_op& op) {
    return Kernels::find(domain, op) != nullptr;
  }

  static std::vector<DeviceInfo> enumerate() { return {Kernels::device()}; }

  explicit KernelDevice(const DeviceConfig& config) { config.refuse_options_but({}); }

  void supports(Node node) const {
    const hxr_kernel* kernel = kernel_for(node);
    if (kernel->supports != nullptr) {
      check(kernel->supports(node.get()));
    }
  }
};

}  // namespace hexrun::sdk
