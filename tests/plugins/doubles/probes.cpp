// Operators and a device that let the tests see what the core does.
//
// The device `probe` takes the operators `Meet` and `Instances`, and `ref` takes `Greet` too.
#include <atomic>
#include <condition_variable>

#include "hexrun/sdk/kernel_backend.hpp"
#include "hexrun/sdk/op_set.hpp"

namespace {

using namespace hexrun;
using namespace hexrun::sdk;

std::atomic<int64_t> instances_made = 0;
std::atomic<int64_t> instances_alive = 0;

/// Returns only once another thread is in here too.
void meet(Node /*node*/, Call call) {
  static std::mutex mutex;
  static std::condition_variable changed;
  static int64_t arrivals = 0;
  std::unique_lock lock(mutex);
  ++arrivals;
  const int64_t pair_complete = arrivals + arrivals % 2;
  changed.notify_all();
  if (!changed.wait_for(lock, std::chrono::seconds(60),
                        [&] { return arrivals >= pair_complete; })) {
    --arrivals;
    fail(HXR_ERROR_DEVICE, "no other partition ran meanwhile");
  }
  std::ranges::copy(call.input(0).elements<const float>(), call.output().elements<float>().begin());
}

/// Gives how many instances the device has ever made, and how many are alive.
void count_instances(Node /*node*/, Call call) {
  call.output().elements<int64_t>()[0] = instances_made;
  call.output().elements<int64_t>()[1] = instances_alive;
}

Types same_type(Node /*node*/, Inputs inputs) { return {inputs[0]}; }

Ops probe_ops() {
  return {
      {.name = "Meet", .infer = same_type, .run = meet},
      {.name = "Greet", .infer = same_type, .run = meet},
      {.name = "Instances",
       .infer =
           [](Node, Inputs) {
             return Types{{HXR_I64, {2}}};
           },
       .run = count_instances},
      {.name = "Copy",
       .infer = same_type,
       .run =
           [](Node, Call call) {
             std::ranges::copy(call.input(0).elements<const float>(),
                               call.output().elements<float>().begin());
           }},
      {.name = "Blob",
       .attributes = "blob",
       .infer =
           [](Node node, Inputs) {
             return Types{{HXR_U8, {std::ssize(node.string("blob"))}}};
           },
       .run =
           [](Node node, Call call) {
             std::ranges::copy(node.string("blob"), call.output().elements<uint8_t>().begin());
           }},
      {.name = "Endless",
       .lower = [](Node node, Builder builder) { return builder.copy(node, node.inputs()); }},
      // A composite of which the toy device can take all, or only a part.
      {.name = "NegTwice",
       .infer = same_type,
       .lower =
           [](Node node, Builder builder) {
             return Values{builder.op("neg", {builder.op("neg", node.inputs())})};
           }},
      {.name = "NegAbs",
       .infer = same_type,
       .lower =
           [](Node node, Builder builder) {
             return Values{builder.op("abs", {builder.op("neg", node.inputs())})};
           }},
  };
}

struct ProbeKernels {
  static DeviceInfo device() { return {"probe", "Shows what the core does", PROBE_FLAGS}; }

  static const hxr_kernel* find(std::string_view domain, const hxr_op& op) {
    const std::string_view name = op.name;
    return domain == "probes" && (name == "Meet" || name == "Copy" || name == "Instances")
               ? op.kernel
               : nullptr;
  }
};

struct CountedInstance : KernelInstance {
  CountedInstance(const KernelProgram& program, Shapes shapes) : KernelInstance(program, shapes) {
    ++instances_made;
    ++instances_alive;
  }

  ~CountedInstance() { --instances_alive; }
};

struct ProbeDevice : KernelDevice<ProbeKernels> {
  using KernelDevice::KernelDevice;
  using Instance = CountedInstance;
};

constexpr hxr_backend kBackend = BackendAdapter<ProbeDevice>::table({"probe"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table, [] {
    static const OpSet ops("probes", 0, {probe_ops()});
    return PluginContents{.name = "probes", .op_sets = {ops.get()}, .backend = &kBackend};
  });
}
