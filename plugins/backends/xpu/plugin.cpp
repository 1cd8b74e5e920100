// The devices `xpu:0`, `xpu:1` and so on, and `xpu:emu`.
#include "xpu/device.hpp"

namespace {

constexpr hxr_backend kBackend =
    hexrun::sdk::BackendAdapter<hexrun::xpu::Device>::table({.name = "xpu"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{
        .name = "backend-xpu",
        .description = "Kunlunxin's XPU, and an exact emulator of it",
        .backend = &kBackend};
  });
}
