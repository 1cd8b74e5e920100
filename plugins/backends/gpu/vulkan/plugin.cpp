// The devices `vulkan:N`: the GPU backend, through Vulkan.
#include "gpu/runtime/backend.hpp"
#include "gpu/vulkan/engine.hpp"

namespace hexrun::vulkan {
namespace {

constexpr hxr_backend kBackend =
    sdk::BackendAdapter<gpu::ApiDevice<Engine, list_adapters>>::table({"vulkan"});

}  // namespace
}  // namespace hexrun::vulkan

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "backend-vulkan",
                                       .description = "GPUs, with compute shaders for Vulkan 1.1",
                                       .backend = &hexrun::vulkan::kBackend};
  });
}
