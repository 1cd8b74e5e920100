// The device `ref`, which runs the kernel that each operator's definition carries.
#include "hexrun/sdk/kernel_backend.hpp"

namespace {

using namespace hexrun::sdk;

struct ReferenceKernels {
  static DeviceInfo device() { return {"ref", "Plain reference kernels: slow, and the oracle"}; }
  static const hxr_kernel* find(std::string_view /*domain*/, const hxr_op& op) { return op.kernel; }
};

constexpr hxr_backend kBackend =
    BackendAdapter<KernelDevice<ReferenceKernels>>::table({.name = "ref", .fallback_order = 1000});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* table) {
  return describe_plugin(table, [] {
    return PluginContents{
        .name = "backend-ref", .description = "Runs reference kernels", .backend = &kBackend};
  });
}
