// The device `arm` on another architecture, where it can only say how to try it.
#include "hexrun/sdk/backend.hpp"

namespace hexrun::arm {
namespace {

constexpr const char* kAdvice =
    "this backend runs on aarch64, and this machine is not one. Build Hexrun on an ARM board, or "
    "try it under QEMU: './dev arm build', then 'qemu-aarch64 build-arm/apps/hexrun/hexrun'";

hxr_status enumerate(hxr_device_sink sink, void* context) {
  const hxr_device_info info{sizeof info, 0, "arm", "Tuned kernels for aarch64 CPUs", kAdvice};
  sink(context, &info);
  return HXR_OK;
}

/// The host opens no device that is unavailable, but the ABI requires every function.
template <class... Arguments>
hxr_status refuse(Arguments... /*arguments*/) {
  return sdk::guard([] { fail(HXR_ERROR_DEVICE, kAdvice); });
}

constexpr hxr_backend kBackend{
    .struct_size = sizeof(hxr_backend),
    .name = "arm",
    .knows = [](const char*, const hxr_op*) -> int32_t { return 0; },
    .enumerate = enumerate,
    .open = refuse,
    .close = [](hxr_device*) {},
    .supports = refuse,
    .compile = refuse,
    .instantiate = refuse,
    .run = refuse,
    .release_instance = [](hxr_instance*) {},
    .release_program = [](hxr_program*) {},
};

}  // namespace
}  // namespace hexrun::arm

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "backend-arm",
                                       .description = "Says how to run the aarch64 backend",
                                       .backend = &hexrun::arm::kBackend};
  });
}
