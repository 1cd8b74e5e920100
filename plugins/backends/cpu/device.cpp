#include "cpu/device.hpp"

#include <charconv>
#include <unordered_map>

#include "cpu/cores.hpp"
#include "cpu/instruction_set.hpp"
#include "hexrun/sdk/fusion.hpp"

namespace hexrun::cpu {
namespace {

const OperationKind* find_kind(std::string_view op) {
  static const auto kinds = [] {
    std::unordered_map<std::string_view, OperationKind> table;
    for (const auto family :
         {attention_operations, convolution_operations, elementwise_operations, matmul_operations,
          movement_operations, normalization_operations, padding_operations, pooling_operations,
          quantization_operations, quantized_product_operations, recurrent_operations,
          reduction_operations, resize_operations, selection_operations,
          transposed_convolution_operations}) {
      for (const OperationKind& kind : family()) {
        table.emplace(kind.op, kind);
      }
    }
    return table;
  }();
  const auto found = kinds.find(op);
  return found != kinds.end() ? &found->second : nullptr;
}

int64_t number_option(const sdk::DeviceConfig& config, std::string_view key, int64_t otherwise) {
  const auto option = config.options.find(key);
  if (option == config.options.end()) {
    return otherwise;
  }
  const std::string_view digits = option->second;
  uint16_t number = 0;
  if (std::from_chars(digits.begin(), digits.end(), number).ptr != digits.end() || number == 0) {
    fail(HXR_ERROR_USAGE, "the ", key, " '", digits, "' is not a number from 1 to 65535");
  }
  return number;
}

Machine machine_for(const sdk::DeviceConfig& config) {
  config.refuse_options_but({"isa", "cache_kb", "least_tasks"});
  const InstructionSet& set = choose(instruction_sets(), config);
  const bool has_halves = set.kernels->halves.gemm != nullptr;
  if (config.f16 && !has_halves) {
    sdk::notice(set.name, " has no fp16, so it computes in fp32");
  }
  return {
      .kernels = *set.kernels,
      .cache_bytes = number_option(config, "cache_kb", cache_kilobytes()) << 10,
      .fuses = config.fuse,
      .uses_halves = config.f16 && has_halves,
      .least_tasks = number_option(config, "least_tasks", least_tasks("/sys/devices/system/cpu"))};
}

}  // namespace

Device::Device(const sdk::DeviceConfig& config) : machine_(machine_for(config)) {}

sdk::DeviceInfo Device::describe(const char* name) {
  const auto best =
      std::ranges::find_if(instruction_sets(), [](auto& set) { return set.is_present(); });
  return {name, text("This CPU, with tuned kernels (", best->name, ")"),
          best->kernels->halves.gemm != nullptr ? HXR_DEVICE_HAS_F16 : 0};
}

bool Device::knows(std::string_view domain, const hxr_op& op) {
  return domain == "base" && find_kind(op.name) != nullptr;
}

void Device::supports(Node node) {
  const OperationKind& kind = *find_kind(node.op());
  supported_if(kind.dtype == kAnyType || node.output().dtype() == kind.dtype, "it computes on ",
               name_of(kind.dtype), ", not on ", name_of(node.output().dtype()));
  if (kind.check != nullptr) {
    kind.check(node);
  }
}

Program::Program(const Device& device, sdk::Graph graph)
    : machine_(device.machine()), graph_(std::move(graph)) {
  Compiler compiler(machine_, graph_);
  units_ = sdk::fuse_nodes<Unit>(graph_, [&](Node node, const sdk::NodeSet& /*taken*/) {
    compiler.take(node);
    Operation operation = in_context([&] { return find_kind(node.op())->compile(compiler, node); },
                                     "node '", node.name(), "'");
    return Unit{compiler.finish_operation(), std::move(operation)};
  });
  constants_ = compiler.finish();
}

Plan Program::plan(sdk::Shapes shapes) const {
  Planner planner(machine_, graph_, shapes);
  for (const Unit& unit : units_) {
    planner.add_operation(unit.nodes, unit.operation);
  }
  return planner.finish();
}

Instance::Instance(const Program& program, sdk::Shapes shapes)
    : program_(program), plan_(program.plan(shapes)), addresses_(plan_.buffers.size()) {}

std::byte* Instance::address_of(const Buffer& buffer, sdk::Call call) const {
  switch (buffer.kind) {
    case Buffer::kScratch:
      return call.scratch() + buffer.index;
    case Buffer::kInput:
      return static_cast<std::byte*>(call.input(buffer.index).data);
    case Buffer::kOutput:
      return static_cast<std::byte*>(call.output(buffer.index).data);
    case Buffer::kConstant:
      break;
  }
  return program_.constant(buffer.index);
}

void Instance::run(sdk::Call call) {
  std::ranges::transform(plan_.buffers, addresses_.begin(),
                         [&](const Buffer& buffer) { return address_of(buffer, call); });
  const Frame frame(addresses_, {reinterpret_cast<float*>(call.scratch() + plan_.arena_bytes),
                                 plan_.worker_floats});
  for (const Step& step : plan_.steps) {
    const bool is_nodes = !step.nodes.empty();
    call.run_unit(step.kernel, step.nodes, [&] {
      in_context([&] { step.work(frame); }, is_nodes ? "node '" : "step '",
                 is_nodes ? step.nodes.front()->name : step.kernel, "'");
    });
  }
}

}  // namespace hexrun::cpu
