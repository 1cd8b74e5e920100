// The device `npu`: a typical NPU, which computes in int8 alone, needs fixed shapes, is compiled
// for offline and completes its work asynchronously. There is no such chip: `chip.cpp` models one.
//
// With NPU_WITHOUT_COMPILER, this is the plugin for a board, which only loads packages.
#include <cstdlib>
#include <future>
#include <hexrun/sdk/buffer.hpp>

#include "chip.hpp"
#ifndef NPU_WITHOUT_COMPILER
#include "compiler.hpp"
#endif

namespace npu {
namespace {

using namespace hexrun;
using namespace hexrun::sdk;

/// A tensor in the chip's memory.
struct ChipTensor : DeviceBuffer {
  ChipTensor(const std::string& device_name, size_t size)
      : DeviceBuffer(device_name, size), memory(size) {
    dlpack_type = 1;  // kDLCPU, since this chip's memory is mapped into the process.
    address = memory.data();
  }

  void copy_to(void* elements) const override {
    std::ranges::copy(memory, static_cast<uint8_t*>(elements));
  }

  std::vector<uint8_t> memory;
};

class Program;
class Instance;

class Device {
 public:
  using Program = npu::Program;
  using Instance = npu::Instance;

  explicit Device(const DeviceConfig& config)
      : name(config.name), chip(config.compile_only ? nullptr : std::make_unique<Chip>()) {
    config.refuse_options_but({});
  }

  static std::vector<DeviceInfo> enumerate() {
    constexpr uint32_t kFlags = HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_WAITS | HXR_DEVICE_INT8 |
                                HXR_DEVICE_INT8_BORDERS | HXR_DEVICE_KEEPS_TENSORS |
                                HXR_DEVICE_CROSS_COMPILES;
    return {{"npu:0", "An int8 NPU", kFlags, "found no chip; 'npu:model' models one"},
            {"npu:model", "A model of an int8 NPU", kFlags | HXR_DEVICE_EMULATED, "", 0, 2}};
  }

  static bool knows(std::string_view domain, const hxr_op& op) { return rules().knows(domain, op); }

  /// The limits that keep each sum in 32 bits, and its product with a multiplier in 64.
  static void supports(Node node) {
    constexpr int64_t kMostTerms = 1 << 15;
    const Layer layer(node, rules());
    supported_if(std::max(layer.x.rank(), layer.y.rank()) <= int64_t{kMaxRank}, "it takes at most ",
                 kMaxRank, " axes");
    for (const Value input : node.inputs()) {
      supported_if(
          !input || !input.is_constant() || input == layer.weights || size_of(input.dtype()) > 1,
          "it takes constants only as weights");
    }
    if (layer.only_moves()) {
      return;
    }
    const Layer::Grids& grids = *layer.grids;
    const bool slides = layer.is_pool() || layer.op == base::OpKind::kConv;
    supported_if(!slides || layer.x.rank() == 4, "it slides windows over two axes");
    const auto suits = [&](float scale) {
      return std::abs(scale * grids.x.scale) < 2 * grids.y.scale;
    };
    if (layer.is_linear()) {
      supported_if(layer.weights.dtype() == HXR_I8 &&
                       std::ranges::none_of(grids.weight_zeros, std::identity()),
                   "it needs symmetric weights of i8");
      supported_if(layer.weights.type().size() <= kMostTerms * std::ssize(grids.weight_scales) &&
                       std::ranges::all_of(grids.weight_scales, suits),
                   "a sum could overflow");
    } else {
      supported_if(std::max(grids.x.scale, grids.other.scale) < 256 * grids.y.scale &&
                       (!slides || count_elements(layer.x.shape().subspan(2)) <= 2 * kMostTerms ||
                        !layer.window.empty()),
                   "a sum could overflow");
    }
  }

  static const char* target() { return kTarget; }

  /// A real driver would give pinned pages here, which the chip reads and writes by DMA.
  static void* allocate(size_t bytes) noexcept {
    return std::aligned_alloc(64, (bytes + 63) / 64 * 64);
  }
  static void deallocate(void* memory) noexcept { std::free(memory); }

  std::string name;
  std::unique_ptr<Chip> chip;
};

class Program {
 public:
  Program(const Device& owner, const Graph& /*graph*/, BlobReader blob) : device(owner) {
    executable.scratch_bytes = blob.next<uint64_t>(1)[0];
    executable.commands = blob.next<Command>();
    while (!blob.has_ended()) {
      executable.filters.push_back({blob.next<int8_t>(), blob.next<Requantization>()});
    }
  }

#ifndef NPU_WITHOUT_COMPILER
  Program(const Device& owner, const Graph& graph) : device(owner), compilation(graph) {
    executable = compilation->executable();
  }

  void save(BlobWriter writer) const { compilation.value().save(writer); }
#endif

  const Device& device;
  Executable executable;
#ifndef NPU_WITHOUT_COMPILER
  std::optional<Compilation> compilation;
#endif
};

/// The shapes were fixed when the program was compiled, so there is nothing left to plan.
class Instance {
 public:
  Instance(const Program& program, Shapes /*shapes*/) : program_(program) {}

  size_t scratch_bytes() const { return program_.executable.scratch_bytes; }

  void submit(Call call, Completion completion) const {
    start(call, [completion] { completion.succeed(); });
  }

  void run(Call call) const {
    const auto ended = std::make_shared<std::promise<void>>();
    std::future<void> end = ended->get_future();
    start(call, [ended] { ended->set_value(); });
    end.wait();
  }

 private:
  void start(Call call, std::function<void()> done) const {
    Job job{.executable = &program_.executable,
            .scratch = reinterpret_cast<uint8_t*>(call.scratch()),
            .done = std::move(done)};
    for (size_t i = 0; i < call.inputs().size(); ++i) {
      const TensorView input = call.input(i);
      job.inputs.push_back(
          static_cast<uint8_t*>(input.buffer != nullptr ? input.buffer->address : input.data));
    }
    for (size_t i = 0; i < call.get()->num_outputs; ++i) {
      void* memory = call.output(i).data;
      if (call.may_keep(i)) {
        auto kept = std::make_unique<ChipTensor>(program_.device.name, call.output(i).bytes());
        memory = kept->address;
        keep(call, i, std::move(kept));
      }
      job.outputs.push_back(static_cast<uint8_t*>(memory));
    }
    program_.device.chip->enqueue(std::move(job));
  }

  const Program& program_;
};

constexpr hxr_backend kBackend = BackendAdapter<Device>::table({"npu"});

}  // namespace
}  // namespace npu

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  using namespace hexrun::sdk;
  return describe_plugin(table, [] {
    return PluginContents{.name = "backend-npu", .version = "0.1", .backend = &npu::kBackend};
  });
}
