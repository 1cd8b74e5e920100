#include "cpu/device/device.hpp"

#include <charconv>

#include "cpu/device/instruction_set.hpp"
#include "cpu/device/topology.hpp"
#include "cpu/device/tuned_kernel.hpp"
#include "cpu/gemm/kernels.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// Every instruction set has kernels for the same operators, so the plain set stands for all. The
/// poolings come before the elementwise operators, since they take some `dequantize` nodes.
OperatorRows all_operators() {
  const Kernels& kernels = *instruction_sets().back().kernels;
  OperatorRows all;
  for (const OperatorRows& rows : {
           attention_operators(),
           cached_attention_operators(),
           compact_operators(),
           convolution_operators(kernels),
           double_operators(),
           pooling_operators(),
           fourier_operators(),
           gather_operators(),
           matmul_operators(),
           non_zero_operators(kernels),
           normalization_operators(),
           pad_operators(),
           elementwise_operators(kernels),
           quantization_operators(),
           recurrent_operators(),
           reduction_operators(kernels),
           resize_operators(),
           sampling_operators(),
           scatter_operators(),
           search_operators(kernels),
           view_operators(),
       }) {
    all.insert(all.end(), rows.begin(), rows.end());
  }
  std::ranges::stable_sort(all, {}, &OperatorRow::op);
  return all;
}

std::span<const OperatorRow> rows_of(OpKind op) {
  static const OperatorRows rows = all_operators();
  return std::ranges::equal_range(rows, op, {}, &OperatorRow::op);
}

/// Throws, with the last row's reason, if none takes the node.
const OperatorRow& row_for(Node node) {
  const std::span<const OperatorRow> rows = rows_of(base::op_kind(node));
  if (rows.empty()) {
    kTunedKernelRow.check(node);
    return kTunedKernelRow;
  }
  const hxr_dtype dtype = node.output().dtype();
  std::optional<Error> refusal;
  for (const OperatorRow& row : rows) {
    if (row.dtype != kAnyType && row.dtype != dtype) {
      continue;
    }
    try {
      if (row.check != nullptr) {
        row.check(node);
      }
      return row;
    } catch (const Error& error) {
      refusal = error;
    }
  }
  supported_if(refusal.has_value(), "the CPU backend does not compute ", node.op(), " in ",
               name_of(dtype));
  throw Error(*refusal);
}

std::optional<int64_t> number_option(const sdk::DeviceConfig& config, std::string_view key) {
  const auto option = config.options.find(key);
  if (option == config.options.end()) {
    return std::nullopt;
  }
  const std::string_view digits = option->second;
  uint16_t number = 0;
  if (std::from_chars(digits.begin(), digits.end(), number).ptr != digits.end() || number == 0) {
    fail(HXR_ERROR_USAGE, "the ", key, " '", digits, "' is not a number from 1 to 65535");
  }
  return number;
}

bool fast_gemm_option(const sdk::DeviceConfig& config, const Kernels& kernels) {
  const auto option = config.options.find("fast_gemm");
  if (option == config.options.end()) {
    return gains_by_fast_gemm(kernels.lanes);
  }
  if (option->second != "on" && option->second != "off") {
    fail(HXR_ERROR_USAGE, "the fast_gemm '", option->second, "' is neither on nor off");
  }
  return option->second == "on";
}

bool has_fp16(const InstructionSet& set) { return set.kernels->gemm->find(HXR_F16) != nullptr; }

Machine machine_for(const sdk::DeviceConfig& config) {
  config.refuse_options_but({"isa", "cache_kb", "least_tasks", "fast_gemm"});
  const auto isa = config.options.find("isa");
  const InstructionSet& set = choose_instruction_set(
      isa != config.options.end() ? instruction_sets_from(isa->second) : instruction_sets());
  if (!has_cpuinfo()) {
    sdk::notice("cpuinfo could not identify this CPU, so the kernels are the slow '", set.name,
                "' ones; make /proc/cpuinfo and /sys/devices/system/cpu readable");
  }
  if (config.f16 && !has_fp16(set)) {
    sdk::notice(set.name, " has no fp16, so it computes in fp32");
  }
  const std::optional<int64_t> cache_kb = number_option(config, "cache_kb");
  const std::optional<int64_t> least_tasks = number_option(config, "least_tasks");
  return {
      .kernels = *set.kernels,
      .l2_bytes = cache_kb ? *cache_kb << 10 : l2_cache_bytes(),
      .optimizes = config.fuse,
      .uses_fp16 = config.f16 && has_fp16(set),
      .uses_fast_gemm = config.fuse && set.kernels->gemm->fast != nullptr &&
                        fast_gemm_option(config, *set.kernels),
      .min_tasks_per_thread = least_tasks ? *least_tasks : min_tasks_per_thread(core_capacities()),
      .device = config.name};
}

/// Names the step in the exception that is being handled.
void rethrow_in(const Step& step) {
  const auto again = [] { throw; };
  if (step.nodes.empty()) {
    in_context(again, "step '", step.kernel, "'");
  } else {
    in_node(again, step.nodes.front()->name);
  }
}

}  // namespace

Device::Device(const sdk::DeviceConfig& config) : machine_(machine_for(config)) {
  const auto set =
      std::ranges::find(instruction_sets(), &machine_.kernels, &InstructionSet::kernels);
  target_ = text(set->name, ", layout ", kBlobVersion);
}

sdk::DeviceInfo Device::describe(const char* name) {
  const InstructionSet& best =
      *std::ranges::find_if(instruction_sets(), [](auto& set) { return set.is_present(); });
  return {name, text("This CPU, with tuned kernels (", best.name, ")"),
          HXR_DEVICE_GROWS_CACHES | (has_fp16(best) ? HXR_DEVICE_HAS_F16 : 0)};
}

bool Device::knows(std::string_view domain, const hxr_op& op) {
  return has_tuned_kernel(op) || !rows_of(base::op_kind(domain, op.name)).empty();
}

void Device::supports(Node node) { row_for(node); }

Program::Program(const Device& device, sdk::Graph graph)
    : machine_(device.machine()), graph_(std::move(graph)) {
  compile();
}

Program::Program(const Device& device, sdk::Graph graph, sdk::BlobReader blob)
    : machine_(device.machine()),
      graph_(std::move(graph)),
      archive_(read_blob(machine_.kernels, graph_, blob)) {
  compile();
}

void Program::compile() {
  Compiler compiler(machine_, graph_, archive_);
  operations_ = sdk::fuse_nodes<FusedNodes>(graph_, [&](Node head, const sdk::NodeSet& taken) {
    compiler.begin_operation(head, taken);
    const OperatorRow& row = row_for(head);
    Operation operation = in_node([&] { return row.compile(compiler, head); }, head.name());
    return compiler.end_operation(std::move(operation));
  });
  constants_ = compiler.finish();
}

Plan Program::plan(sdk::Shapes shapes) const {
  Planner planner(machine_, graph_, shapes);
  for (const FusedNodes& fused : operations_) {
    planner.add_operation(fused);
  }
  return planner.finish();
}

Instance::Instance(const Program& program, sdk::Shapes shapes)
    : program_(program), plan_(program.plan(shapes)), addresses_(plan_.buffers.size()) {
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].kind == Buffer::kInput || plan_.buffers[i].kind == Buffer::kOutput) {
      callers_buffers_.push_back(i);
    }
  }
}

void* Instance::address_of(const Buffer& buffer, sdk::Call call, Fetched& fetched) const {
  switch (buffer.kind) {
    case Buffer::kArena:
      return call.scratch() + buffer.index;
    case Buffer::kInput:
      return buffer.is_used && call.input(buffer.index).buffer != nullptr
                 ? on_host(call.input(buffer.index), fetched.emplace_back()).data
                 : call.input(buffer.index).data;
    case Buffer::kOutput:
      return call.has_output(buffer.index) ? call.output(buffer.index).data : nullptr;
    case Buffer::kConstant:
      break;
  }
  return program_.constant(buffer.index);
}

// A decoder's weights push all else out of the caches, so a run reads as little of its plan as it
// can: not the arena's buffers, while the scratch memory stays where it was, and not the nodes'
// names.
void Instance::run(sdk::Call call) {
  Fetched fetched;
  const bool has_moved =
      std::exchange(scratch_, nullptr) != call.scratch() || call.scratch() == nullptr;
  const auto find = [&](size_t i) {
    addresses_[i] = {address_of(plan_.buffers[i], call, fetched), plan_.buffers[i].dtype};
  };
  if (has_moved) {
    std::ranges::for_each(std::views::iota(size_t{0}, addresses_.size()), find);
  } else {
    std::ranges::for_each(callers_buffers_, find);
  }
  scratch_ = call.scratch();

  const Frame frame(addresses_, {call.scratch() + plan_.arena_bytes, plan_.thread_scratch_bytes},
                    call.get());
  for (const Step& step : plan_.steps) {
    call.run_unit(step.kernel, step.nodes, [&] {
      try {
        step.work(frame);
      } catch (...) {
        rethrow_in(step);
      }
    });
  }
}

}  // namespace hexrun::cpu
