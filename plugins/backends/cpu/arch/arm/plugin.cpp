// The device `arm`: the CPU backend, with the best micro-kernels that this CPU can run.
#include "cpu/device/device.hpp"

namespace hexrun::arm {
namespace {

struct Device : cpu::Device {
  using cpu::Device::Device;
  static std::vector<sdk::DeviceInfo> enumerate() { return {describe("arm")}; }
};

constexpr hxr_backend kBackend =
    sdk::BackendAdapter<Device>::table({.name = "arm", .alias = "cpu", .fallback_order = 100});

}  // namespace
}  // namespace hexrun::arm

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "backend-arm",
                                       .description = "Tuned kernels for aarch64 CPUs",
                                       .backend = &hexrun::arm::kBackend};
  });
}
