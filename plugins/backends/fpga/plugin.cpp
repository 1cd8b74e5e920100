// The devices `fpga:0`, `fpga:1` and so on, and `fpga:sim`.
#include "fpga/device.hpp"

namespace {

constexpr hxr_backend kBackend =
    hexrun::sdk::BackendAdapter<hexrun::fpga::Device>::table({.name = "fpga"});

}  // namespace

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{
        .name = "backend-fpga",
        .description = "An open int8 engine, on a board or simulated",
        .backend = &kBackend};
  });
}
