#include "gpu/vulkan/engine.hpp"

#include <cstring>

namespace hexrun::vulkan {
namespace {

Owned<VkDevice> open_device(const Adapter& adapter) {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkPhysicalDevice16BitStorageFeatures halves{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
      .storageBuffer16BitAccess =
          (adapter.info.flags & HXR_DEVICE_HAS_F16) != 0 ? VK_TRUE : VK_FALSE};
  const VkPhysicalDeviceFeatures features{.shaderStorageBufferArrayDynamicIndexing = VK_TRUE};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &halves,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .pEnabledFeatures = &features};
  VkDevice device{};
  check(vk().CreateDevice(adapter.handle, &info, nullptr, &device), "vkCreateDevice");
  return {device, [](VkDevice owned) { vk().DestroyDevice(owned, nullptr); }};
}

Owned<VkDescriptorSetLayout> make_set_layout(VkDevice device) {
  const VkDescriptorSetLayoutCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = kBindings.size(),
      .pBindings = kBindings.data()};
  return make(device, vk().CreateDescriptorSetLayout, vk().DestroyDescriptorSetLayout, info,
              "vkCreateDescriptorSetLayout");
}

Owned<VkPipelineLayout> make_pipeline_layout(VkDevice device, VkDescriptorSetLayout sets) {
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &sets};
  return make(device, vk().CreatePipelineLayout, vk().DestroyPipelineLayout, info,
              "vkCreatePipelineLayout");
}

/// Vulkan lists memory types with the fastest first, and promises one for each last choice here.
/// The host reads staging memory too, which is very slow unless it is cached.
uint32_t memory_type(const VkPhysicalDeviceMemoryProperties& memories, uint32_t allowed,
                     gpu::Memory memory) {
  constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
  const std::vector<VkMemoryPropertyFlags> choices =
      memory == gpu::Memory::kDevice
          ? std::vector<VkMemoryPropertyFlags>{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT}
          : std::vector{kVisible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kVisible};
  for (const VkMemoryPropertyFlags wanted : choices) {
    for (uint32_t type = 0; type < memories.memoryTypeCount; ++type) {
      if (((allowed >> type) & 1) != 0 &&
          (memories.memoryTypes[type].propertyFlags & wanted) == wanted) {
        return type;
      }
    }
  }
  fail(HXR_ERROR_DEVICE, "it has no suitable type of memory");
}

}  // namespace

Engine::Engine(Adapter chosen)
    : adapter(std::move(chosen)),
      owned_device(open_device(adapter)),
      set_layout(make_set_layout(device())),
      pipeline_layout(make_pipeline_layout(device(), set_layout.get())) {
  const VkPhysicalDeviceProperties& properties = adapter.properties;
  limits_ = adapter.limits;
  kernels_ = kKernels;
  identity_ = text(adapter.info.description, properties.vendorID, ":", properties.deviceID, ":",
                   properties.driverVersion);
  identity_.append(std::begin(properties.pipelineCacheUUID),
                   std::end(properties.pipelineCacheUUID));
  vk().GetPhysicalDeviceMemoryProperties(adapter.handle, &memories_);
  vk().GetDeviceQueue(device(), adapter.queue_family, 0, &queue_);
}

std::unique_ptr<gpu::Buffer> Engine::new_buffer(size_t bytes, gpu::Memory memory) {
  auto buffer = std::make_unique<Buffer>();
  const VkBufferUsageFlags bound =
      memory == gpu::Memory::kDevice
          ? VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
          : 0;
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = bound | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  buffer->handle = make(device(), vk().CreateBuffer, vk().DestroyBuffer, info, "vkCreateBuffer");

  VkMemoryRequirements needs{};
  vk().GetBufferMemoryRequirements(device(), buffer->handle.get(), &needs);
  const uint32_t type = memory_type(memories_, needs.memoryTypeBits, memory);
  if (needs.size > memories_.memoryHeaps[memories_.memoryTypes[type].heapIndex].size) {
    check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "its heap is smaller");
  }
  const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = type};
  buffer->memory =
      make(device(), vk().AllocateMemory, vk().FreeMemory, allocation, "vkAllocateMemory");
  check(vk().BindBufferMemory(device(), buffer->handle.get(), buffer->memory.get(), 0),
        "vkBindBufferMemory");
  if (memory == gpu::Memory::kStaging) {
    void* mapped = nullptr;
    check(vk().MapMemory(device(), buffer->memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped),
          "vkMapMemory");
    buffer->host = static_cast<std::byte*>(mapped);
    buffer->is_coherent =
        (memories_.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
  }
  return buffer;
}

std::unique_ptr<gpu::Pipeline> Engine::new_pipeline(std::string_view code, std::string& binary) {
  std::vector<uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), code.size());
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = code.size(),
                                        .pCode = words.data()};
  const auto module = make(device(), vk().CreateShaderModule, vk().DestroyShaderModule, source,
                           "vkCreateShaderModule");
  const VkPipelineCacheCreateInfo earlier{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = binary.size(),
                                          .pInitialData = binary.empty() ? nullptr : binary.data()};
  const auto cache = make(device(), vk().CreatePipelineCache, vk().DestroyPipelineCache, earlier,
                          "vkCreatePipelineCache");

  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = pipeline_layout.get()};
  VkPipeline handle{};
  const VkResult result =
      vk().CreateComputePipelines(device(), cache.get(), 1, &info, nullptr, &handle);
  const bool is_refused = result == VK_ERROR_UNKNOWN || result == VK_ERROR_INITIALIZATION_FAILED ||
                          result == VK_ERROR_INVALID_SHADER_NV;
  supported_if(!is_refused, "the driver refuses it, with VkResult ", static_cast<int>(result));
  check(result, "vkCreateComputePipelines");
  auto pipeline = std::make_unique<Pipeline>();
  pipeline->handle = own(device(), handle, vk().DestroyPipeline);

  if (binary.empty()) {
    size_t size = 0;
    check(vk().GetPipelineCacheData(device(), cache.get(), &size, nullptr),
          "vkGetPipelineCacheData");
    binary.resize(size);
    check(vk().GetPipelineCacheData(device(), cache.get(), &size, binary.data()),
          "vkGetPipelineCacheData");
    binary.resize(size);
  }
  return pipeline;
}

void Engine::execute(std::span<const VkCommandBuffer> commands, VkFence fence) {
  const auto checked = [&](VkResult result, std::string_view what) {
    if (result == VK_ERROR_DEVICE_LOST) {
      is_lost_ = true;
    }
    check(result, what);
  };
  checked(is_lost_ ? VK_ERROR_DEVICE_LOST : VK_SUCCESS, "earlier");
  check(vk().ResetFences(device(), 1, &fence), "vkResetFences");
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = static_cast<uint32_t>(commands.size()),
                          .pCommandBuffers = commands.data()};
  {
    const std::lock_guard lock(queue_mutex_);
    checked(vk().QueueSubmit(queue_, 1, &info, fence), "vkQueueSubmit");
  }
  checked(vk().WaitForFences(device(), 1, &fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
}

}  // namespace hexrun::vulkan
