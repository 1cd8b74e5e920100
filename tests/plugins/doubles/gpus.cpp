// A backend of make-believe GPUs, which take `neg` and `abs`. Its name is GPUS_NAME.
//
// The environment variable FAKE_<name> lists its devices: each is a speed in GFLOP/s, "software" or
// "broken". Its options are:
//   limit=N    It refuses an input of more than N elements.
//   verbose=1  It gives a notice when it opens and when it plans.
//   tuning=    "stall" waits to be cancelled, and "fail" fails.
//
// Its default kernel is "small". Tuning always finds that "large" is better for `neg`.
#include <sstream>
#include <thread>

#include "hexrun/sdk/kernel_backend.hpp"

namespace {

using namespace hexrun;
using namespace hexrun::sdk;
using namespace std::chrono_literals;

struct Kernels {
  static const hxr_kernel* find(std::string_view domain, const hxr_op& op) {
    const std::string_view name = op.name;
    return domain == "base" && (name == "neg" || name == "abs") ? op.kernel : nullptr;
  }
};

struct Program;
class Instance;

struct Device : KernelDevice<Kernels> {
  using Program = ::Program;
  using Instance = ::Instance;

  static std::vector<DeviceInfo> enumerate() {
    constexpr uint32_t kFlags = HXR_DEVICE_GPU | HXR_DEVICE_WAITS;
    const char* list = std::getenv("FAKE_" GPUS_NAME);
    std::istringstream words(list != nullptr ? list : "");
    std::vector<DeviceInfo> devices;
    for (std::string word; words >> word;) {
      devices.push_back(
          {.name = text(GPUS_NAME ":", devices.size()),
           .description = "A make-believe GPU",
           .flags = kFlags | (word == "software" ? HXR_DEVICE_EMULATED : 0),
           .unavailable = word == "broken" ? "it is broken" : "",
           .gflops = word == "software" || word == "broken" ? 9999 : std::stoul(word)});
    }
    return devices;
  }

  explicit Device(const DeviceConfig& given) : KernelDevice(DeviceConfig()), config(given) {
    config.refuse_options_but({"limit", "verbose", "tuning"});
    log("opens");
  }

  std::string option(std::string_view key) const {
    const auto found = config.options.find(key);
    return found != config.options.end() ? found->second : "";
  }

  void log(std::string_view event) const {
    if (!option("verbose").empty()) {
      notice(config.name, " ", event);
    }
  }

  DeviceConfig config;
};

struct Program : KernelProgram {
  Program(const Device& owner, const Graph& partition)
      : KernelProgram(owner, partition), device(owner) {}

  const Device& device;
};

class Instance : public KernelInstance {
 public:
  Instance(const Program& program, Shapes shapes)
      : KernelInstance(program, shapes),
        device_(program.device),
        nodes_(program.graph().nodes),
        size_(shapes[program.graph().inputs[0]].size()) {
    const std::string winner = device_.config.cache.load(key_of(nodes_[0]));
    device_.log(text("plans ", size_, " with ", winner.empty() ? "small" : winner));
    if (const std::string limit = device_.option("limit");
        !limit.empty() && size_ > std::stoll(limit)) {
      fail(HXR_ERROR_UNSUPPORTED, "a tensor has ", size_, " elements, and the limit is ", limit);
    }
  }

  void tune(Call call, Tuner tuner) const {
    require(call.input(0).size() == size_ && call.input(0).has_elements(), "it has no input");
    if (device_.option("tuning") == "fail") {
      fail(HXR_ERROR_DEVICE, "the clock has stopped");
    }
    size_t done = 0;
    for (const Node node : nodes_) {
      const hxr_node* const plain = node.get();
      const TimedKernel small{"small", 4ms};
      const TimedKernel best = node.op() == "neg" ? TimedKernel{"large", 1ms} : small;
      device_.config.cache.store(key_of(node), best.name);
      tuner.record({.nodes = {&plain, 1}, .num_candidates = 2, .untuned = small, .best = best});
      tuner.progress(++done, nodes_.size());
      while (device_.option("tuning") == "stall") {
        std::this_thread::sleep_for(1ms);
        tuner.progress(done, nodes_.size());
      }
    }
  }

 private:
  std::string key_of(Node node) const { return text(node.op(), " ", size_); }

  const Device& device_;
  std::vector<Node> nodes_;
  int64_t size_;
};

constexpr hxr_backend kBackend = BackendAdapter<Device>::table({GPUS_NAME});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(
      table, [] { return PluginContents{.name = "gpus-" GPUS_NAME, .backend = &kBackend}; });
}
