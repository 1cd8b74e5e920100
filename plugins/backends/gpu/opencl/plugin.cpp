// The devices `opencl:N`: the GPU backend, through OpenCL.
#include "gpu/opencl/engine.hpp"
#include "gpu/runtime/backend.hpp"

namespace hexrun::opencl {
namespace {

constexpr hxr_backend kBackend =
    sdk::BackendAdapter<gpu::ApiDevice<Engine, list_adapters>>::table({"opencl"});

}  // namespace
}  // namespace hexrun::opencl

const hxr_plugin* hexrun_plugin(const hxr_host* host) {
  return hexrun::sdk::describe_plugin(host, [] {
    return hexrun::sdk::PluginContents{.name = "backend-opencl",
                                       .description = "GPUs, with kernels for OpenCL 1.2",
                                       .backend = &hexrun::opencl::kBackend};
  });
}
