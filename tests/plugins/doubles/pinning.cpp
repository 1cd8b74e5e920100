// The device `pinning`, which negates only tensors in memory that it has allocated or pinned.
#include <cstdlib>
#include <mutex>

#include "hexrun/sdk/kernel_backend.hpp"

namespace {

using namespace hexrun;
using namespace hexrun::sdk;

std::mutex mutex;
std::map<const void*, size_t, std::greater<>> reachable;  ///< The size of each block, by its start.

void remember(void* memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  reachable[memory] = bytes;
}

void forget(void* memory) {
  const std::lock_guard lock(mutex);
  if (reachable.erase(memory) == 0) {
    std::abort();
  }
}

void require_reachable(const TensorView& tensor) {
  const std::lock_guard lock(mutex);
  const auto block = reachable.lower_bound(tensor.data);
  if (block == reachable.end() || static_cast<const char*>(tensor.data) + tensor.bytes() >
                                      static_cast<const char*>(block->first) + block->second) {
    fail(HXR_ERROR_DEVICE, "a tensor is out of the device's reach");
  }
}

struct Kernels {
  static DeviceInfo device() { return {"pinning", "Reaches only its own pages"}; }

  static const hxr_kernel* find(std::string_view domain, const hxr_op& op) {
    return domain == "base" && std::string_view(op.name) == "neg" ? op.kernel : nullptr;
  }
};

struct StrictInstance : KernelInstance {
  using KernelInstance::KernelInstance;

  void run(Call call) {
    require_reachable(call.input(0));
    require_reachable(call.output());
    KernelInstance::run(call);
  }
};

struct Device : KernelDevice<Kernels> {
  using KernelDevice::KernelDevice;
  using Instance = StrictInstance;

  ~Device() { notice("pinning: closed with ", reachable.size(), " blocks"); }

  static void* allocate(size_t bytes) noexcept {
    void* memory = std::aligned_alloc(64, (bytes + 63) / 64 * 64);
    remember(memory, bytes);
    return memory;
  }

  static void deallocate(void* memory) noexcept {
    forget(memory);
    std::free(memory);
  }

  static void pin(void* memory, size_t bytes) {
    if (bytes > size_t{1} << 20) {
      fail(HXR_ERROR_MEMORY, "it pins at most 1 MB");
    }
    remember(memory, bytes);
  }

  static void unpin(void* memory) noexcept { forget(memory); }
};

constexpr hxr_backend kBackend = BackendAdapter<Device>::table({"pinning"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table,
                         [] { return PluginContents{.name = "pinning", .backend = &kBackend}; });
}
