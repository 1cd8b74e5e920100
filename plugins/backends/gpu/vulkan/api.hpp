// Vulkan's functions, from a loader that is opened on first use, and its results as exceptions.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#include <memory>
#include <string_view>

// clang-format off
#define HEXRUN_VULKAN_FUNCTIONS(X)                                                              \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)   \
  X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer)              \
  X(CmdDispatch) X(CmdPipelineBarrier) X(CmdResetQueryPool) X(CmdWriteTimestamp)                \
  X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines) X(CreateDescriptorPool)        \
  X(CreateDescriptorSetLayout) X(CreateDevice) X(CreateFence) X(CreatePipelineCache)            \
  X(CreatePipelineLayout) X(CreateQueryPool) X(CreateShaderModule) X(DestroyBuffer)             \
  X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) X(DestroyDevice) \
  X(DestroyFence) X(DestroyPipeline) X(DestroyPipelineCache) X(DestroyPipelineLayout)           \
  X(DestroyQueryPool) X(DestroyShaderModule) X(EndCommandBuffer) X(EnumeratePhysicalDevices)    \
  X(FlushMappedMemoryRanges) X(FreeMemory) X(GetBufferMemoryRequirements) X(GetDeviceQueue)     \
  X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties)                            \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)                                \
  X(GetPhysicalDeviceQueueFamilyProperties) X(GetPipelineCacheData) X(GetQueryPoolResults)      \
  X(InvalidateMappedMemoryRanges) X(MapMemory) X(QueueSubmit) X(ResetFences)                    \
  X(UpdateDescriptorSets) X(WaitForFences)
// clang-format on

namespace hexrun::vulkan {

struct Api {
  VkInstance instance;
#define HEXRUN_DECLARE(name) PFN_vk##name name;
  HEXRUN_VULKAN_FUNCTIONS(HEXRUN_DECLARE)
#undef HEXRUN_DECLARE
};

/// The instance lasts as long as the process. Throws HXR_ERROR_DEVICE if there is no driver.
const Api& vk();

/// Throws HXR_ERROR_MEMORY or HXR_ERROR_DEVICE. `what` is the function that was called.
void check(VkResult result, std::string_view what);

template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

template <class Handle>
using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

template <class Handle>
Owned<Handle> own(VkDevice device, Handle handle, Destroy<Handle> destroy) {
  return {handle, [=](Handle owned) { destroy(device, owned, nullptr); }};
}

template <class Handle, class Info>
Owned<Handle> make(VkDevice device,
                   VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                   Destroy<Handle> destroy, const Info& info, std::string_view what) {
  Handle handle{};
  check(create(device, &info, nullptr, &handle), what);
  return own(device, handle, destroy);
}

}  // namespace hexrun::vulkan
