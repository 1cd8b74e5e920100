// The device `x86`: the CPU backend, with the best micro-kernels that this CPU can run.
#include "cpu/device/device.hpp"

namespace hexrun::x86 {
namespace {

struct Device : cpu::Device {
  using cpu::Device::Device;
  static std::vector<sdk::DeviceInfo> enumerate() { return {describe("x86")}; }
};

constexpr hxr_backend kBackend =
    sdk::BackendAdapter<Device>::table({.name = "x86", .alias = "cpu", .fallback_order = 100});

}  // namespace
}  // namespace hexrun::x86

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "backend-x86",
                                       .description = "Tuned kernels for x86-64 CPUs",
                                       .backend = &hexrun::x86::kBackend};
  });
}
