// Two modelled cards, card:0 and card:1, which compute with the reference kernels and then wait out
// their time. They record no kernels. With CARDS_SUBMIT, they complete their runs asynchronously.
//
// A run occupies its card for launch_us + MACs / macs_per_us + border bytes / bytes_per_us. The
// other options are:
//   lacks=OP+OP  It declines those operators.
//   fixed=1      It declines open extents.
//   memory=N     Its programs may hold N bytes of weights.
//   estimates=1  It tells the host its costs.
//   idle=1       It leaves its outputs as zeros, so that it takes nothing of the CPU.
//   gate=FILE    No run ends before that file exists.
//   fails=1      Every run fails.
//   pairs=1      A compilation ends only once another has begun.
//   verbose=1    It gives a notice for each run, with its input's shape and first element.
#include <sys/prctl.h>

#include <barrier>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <thread>

#include "hexrun/sdk/kernel_backend.hpp"

namespace {

using namespace hexrun;
using namespace hexrun::sdk;
using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

struct Kernels {
  static const hxr_kernel* find(std::string_view domain, const hxr_op& op) {
    return domain == "base" && (op.flags & HXR_OP_DATA_SIZED) == 0 ? op.kernel : nullptr;
  }
};

#ifdef CARDS_SUBMIT
/// The card's own thread, which does its jobs in order.
class Engine {
 public:
  void push(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    has_job_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_job_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::deque<std::function<void()>> jobs_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};
#endif

double macs_of(Node node, const std::vector<TensorView>& inputs, const TensorView& output) {
  std::vector<const hxr_tensor*> operands;
  for (const TensorView& input : inputs) {
    operands.push_back(input.dtype != HXR_NO_DTYPE ? &input : nullptr);
  }
  const hxr_tensor* const result = &output;
  hxr_cost cost{.struct_size = sizeof cost};
  if (node.has_flag(HXR_OP_HAS_MACS)) {
    check(node.get()->definition->cost(node.get(), operands.data(), &result, &cost));
  }
  return static_cast<double>(cost.macs);
}

struct Program;
class Instance;

struct Device : KernelDevice<Kernels> {
  using Program = ::Program;
  using Instance = ::Instance;

  static std::vector<DeviceInfo> enumerate() {
    constexpr uint32_t kFlags = HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_WAITS;
    const auto card = [](const char* name) {
      return DeviceInfo{.name = name, .description = "A model", .flags = kFlags, .queue_depth = 4};
    };
    return {card("card:0"), card("card:1")};
  }

  explicit Device(const DeviceConfig& given) : KernelDevice(DeviceConfig()), config(given) {
    config.refuse_options_but({"launch_us", "macs_per_us", "bytes_per_us", "lacks", "fixed",
                               "memory", "estimates", "idle", "gate", "fails", "pairs", "verbose"});
  }

  std::string option(std::string_view key) const {
    const auto found = config.options.find(key);
    return found != config.options.end() ? found->second : "";
  }

  double number(std::string_view key) const { return std::strtod(option(key).c_str(), nullptr); }

  double microseconds(double amount, std::string_view rate) const {
    return number(rate) > 0 ? amount / number(rate) : 0;
  }

  void supports(Node node) const {
    supported_if(
        text("+", option("lacks"), "+").find(text("+", node.op(), "+")) == std::string::npos,
        "the card lacks it");
    for (const Value input : node.inputs()) {
      supported_if(number("fixed") == 0 || !input || input.type().has_shape(), "an extent is open");
    }
    KernelDevice::supports(node);
  }

  hxr_estimate estimate(Node node, Inputs inputs, Inputs outputs) const {
    supported_if(number("estimates") != 0, "it has no estimates");
    std::vector<TensorView> types;
    while (types.size() < inputs.size()) {
      types.push_back(inputs.has(types.size()) ? inputs[types.size()] : TensorView());
    }
    const double compute = microseconds(macs_of(node, types, outputs[0]), "macs_per_us");
    return {.compute_ns = static_cast<uint64_t>(1e3 * compute),
            .latency_ns = static_cast<uint64_t>(1e3 * number("launch_us")),
            .bytes_per_second = static_cast<uint64_t>(1e6 * number("bytes_per_us"))};
  }

  /// Returns when a run that is booked now will end.
  Clock::time_point book(Microseconds time) const {
    const std::lock_guard lock(mutex);
    return free_at = std::max(free_at, Clock::now()) + std::chrono::ceil<Clock::duration>(time);
  }

  DeviceConfig config;
  mutable std::mutex mutex;
  mutable Clock::time_point free_at;
  mutable std::atomic<size_t> used_memory = 0;
  mutable std::barrier<> compilations{2};
#ifdef CARDS_SUBMIT
  mutable Engine engine;
#endif
};

struct Program : KernelProgram {
  Program(const Device& owner, const Graph& partition)
      : KernelProgram(owner, partition), device(owner) {
    for (const Node node : partition.nodes) {
      for (const Value input : node.inputs()) {
        bytes += input && input.is_constant() ? input.type().bytes() : 0;
      }
    }
    if (device.number("pairs") != 0) {
      device.compilations.arrive_and_wait();
    }
    const auto used = static_cast<double>(device.used_memory += bytes);
    if (device.number("memory") > 0 && used > device.number("memory")) {
      device.used_memory -= bytes;
      fail(HXR_ERROR_MEMORY, "the weights do not fit the card");
    }
  }

  ~Program() { device.used_memory -= bytes; }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Device& device;
  size_t bytes = 0;
};

class Instance : public KernelInstance {
 public:
  Instance(const Program& program, Shapes shapes)
      : KernelInstance(program, shapes), device_(program.device) {
    double microseconds = device_.number("launch_us");
    for (const Node node : program.graph().nodes) {
      std::vector<TensorView> types;
      for (const Value input : node.inputs()) {
        types.push_back(input ? shapes[input] : TensorView());
      }
      microseconds +=
          device_.microseconds(macs_of(node, types, shapes[node.output()]), "macs_per_us");
    }
    for (const auto* border : {&program.graph().inputs, &program.graph().outputs}) {
      for (const Value value : *border) {
        microseconds +=
            device_.microseconds(static_cast<double>(shapes[value].bytes()), "bytes_per_us");
      }
    }
    time_ = Microseconds(microseconds);
  }

  void run(Call call) { finish(call, begin(call)); }

#ifdef CARDS_SUBMIT
  void submit(Call call, Completion completion) {
    device_.engine.push([=, this, end = begin(call)] {
      try {
        finish(call, end);
      } catch (const Error& error) {
        return completion.fail(error);
      }
      completion.succeed();
    });
  }
#endif

 private:
  Clock::time_point begin(Call call) const {
    if (const TensorView input = call.input(0); device_.number("verbose") != 0) {
      notice(device_.config.name, " runs ", input.shape(), " from ",
             static_cast<int64_t>(input.to_vector<float>().at(0)));
    }
    return device_.book(time_);
  }

  void finish(Call call, Clock::time_point end) {
    const std::string gate = device_.option("gate");
    while (!gate.empty() && !std::filesystem::exists(gate)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (device_.number("fails") != 0) {
      fail(HXR_ERROR_DEVICE, "the card has overheated");
    }
    hxr_call quiet = *call.get();
    quiet.cancelled = nullptr;
    quiet.record_unit = nullptr;
    quiet.extend_input = nullptr;
    if (device_.number("idle") == 0) {
      KernelInstance::run(Call(&quiet));
    }
    for (size_t i = 0; device_.number("idle") != 0 && i < quiet.num_outputs; ++i) {
      std::fill_n(static_cast<char*>(call.output(i).data), call.output(i).bytes(), 0);
    }
    prctl(PR_SET_TIMERSLACK, 1);
    std::this_thread::sleep_until(end);
  }

  const Device& device_;
  Microseconds time_{};
};

constexpr hxr_backend kBackend = BackendAdapter<Device>::table({"card"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table,
                         [] { return PluginContents{.name = "cards", .backend = &kBackend}; });
}
