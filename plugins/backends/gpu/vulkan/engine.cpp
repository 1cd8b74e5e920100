#include "gpu/vulkan/engine.hpp"

#include <cstring>

namespace hexrun::vulkan {
namespace {

using MemoryFlag = vk::MemoryPropertyFlagBits;

std::string identity_of(const Adapter& adapter) {
  const vk::PhysicalDeviceProperties& properties = adapter.properties;
  std::string identity = text(adapter.info.description, properties.vendorID, ":",
                              properties.deviceID, ":", properties.driverVersion);
  identity.append(properties.pipelineCacheUUID.begin(), properties.pipelineCacheUUID.end());
  return identity;
}

vk::raii::Device create_device(const Adapter& adapter) {
  const float priority = 1;
  const vk::DeviceQueueCreateInfo queue{
      .queueFamilyIndex = adapter.queue_family, .queueCount = 1, .pQueuePriorities = &priority};
  const bool has_fp16 = (adapter.info.flags & HXR_DEVICE_HAS_F16) != 0;
  const vk::PhysicalDevice16BitStorageFeatures fp16{.storageBuffer16BitAccess =
                                                        has_fp16 ? VK_TRUE : VK_FALSE};
  const vk::PhysicalDeviceFeatures features{.shaderStorageBufferArrayDynamicIndexing = VK_TRUE};
  return adapter.device.createDevice({.pNext = &fp16,
                                      .queueCreateInfoCount = 1,
                                      .pQueueCreateInfos = &queue,
                                      .pEnabledFeatures = &features});
}

/// Vulkan lists the fastest memory types first, and guarantees one for the last choice of each list
/// here. The host also reads staging memory, which is very slow unless that memory is cached.
uint32_t choose_memory_type(const vk::PhysicalDeviceMemoryProperties& properties,
                            uint32_t allowed_types, gpu::Memory memory) {
  using Choices = std::vector<vk::MemoryPropertyFlags>;
  const bool is_staging = memory == gpu::Memory::kStaging;
  const Choices choices = is_staging ? Choices{MemoryFlag::eHostVisible | MemoryFlag::eHostCached,
                                               MemoryFlag::eHostVisible}
                                     : Choices{MemoryFlag::eDeviceLocal};
  for (const vk::MemoryPropertyFlags wanted : choices) {
    for (uint32_t type = 0; type < properties.memoryTypeCount; ++type) {
      const bool is_allowed = ((allowed_types >> type) & 1) != 0;
      if (is_allowed && (properties.memoryTypes[type].propertyFlags & wanted) == wanted) {
        return type;
      }
    }
  }
  fail(HXR_ERROR_DEVICE, "the device has no ", is_staging ? "host-visible" : "device-local",
       " memory type for a buffer");
}

/// Drivers differ in the result by which they say that their compiler gave up.
bool is_refusal(vk::Result result) {
  return result == vk::Result::eErrorUnknown || result == vk::Result::eErrorInitializationFailed ||
         result == vk::Result::eErrorInvalidShaderNV;
}

}  // namespace

std::shared_ptr<Engine> Engine::open(const Adapter& adapter) {
  return checked([&] { return std::make_shared<Engine>(adapter); });
}

Engine::Engine(Adapter chosen)
    : gpu::Engine(chosen.limits, kShaders, identity_of(chosen)),
      adapter(std::move(chosen)),
      device(create_device(adapter)),
      set_layout(device, {.bindingCount = kBindings.size(), .pBindings = kBindings.data()}),
      pipeline_layout(device, {.setLayoutCount = 1, .pSetLayouts = &*set_layout}),
      memory_properties_(adapter.device.getMemoryProperties()),
      queue_(device, adapter.queue_family, 0) {}

std::unique_ptr<gpu::Buffer> Engine::create_buffer(size_t bytes, gpu::Memory memory) {
  using Usage = vk::BufferUsageFlagBits;
  vk::BufferUsageFlags usage = Usage::eTransferSrc | Usage::eTransferDst;
  if (memory == gpu::Memory::kDevice) {
    usage |= Usage::eStorageBuffer | Usage::eUniformBuffer;
  }
  auto buffer = std::make_unique<Buffer>();
  checked([&] {
    buffer->handle = device.createBuffer({.size = bytes, .usage = usage});
    bind_memory(*buffer, memory);
  });
  return buffer;
}

void Engine::bind_memory(Buffer& buffer, gpu::Memory memory) const {
  const vk::MemoryRequirements needs = buffer.handle.getMemoryRequirements();
  const uint32_t index = choose_memory_type(memory_properties_, needs.memoryTypeBits, memory);
  const vk::MemoryType& type = memory_properties_.memoryTypes[index];
  const vk::DeviceSize heap_bytes = memory_properties_.memoryHeaps[type.heapIndex].size;
  if (needs.size > heap_bytes) {
    fail(HXR_ERROR_MEMORY, "the device is out of memory: the heap has ", heap_bytes, " bytes");
  }
  buffer.memory = device.allocateMemory({.allocationSize = needs.size, .memoryTypeIndex = index});
  buffer.handle.bindMemory(*buffer.memory, 0);
  if (memory == gpu::Memory::kStaging) {
    buffer.mapped = static_cast<std::byte*>(buffer.memory.mapMemory(0, VK_WHOLE_SIZE));
    buffer.is_coherent = static_cast<bool>(type.propertyFlags & MemoryFlag::eHostCoherent);
  }
}

std::unique_ptr<gpu::Pipeline> Engine::create_pipeline(std::string_view code, std::string& binary) {
  auto pipeline = std::make_unique<Pipeline>();
  checked([&] {
    const vk::raii::PipelineCache cache =
        device.createPipelineCache({.initialDataSize = binary.size(),
                                    .pInitialData = binary.empty() ? nullptr : binary.data()});
    pipeline->handle = compile(code, cache);
    if (binary.empty()) {
      const std::vector<uint8_t> data = cache.getData();
      binary.assign(data.begin(), data.end());
    }
  });
  return pipeline;
}

vk::raii::Pipeline Engine::compile(std::string_view spirv,
                                   const vk::raii::PipelineCache& cache) const {
  std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));  // The embedded text is unaligned.
  std::memcpy(words.data(), spirv.data(), spirv.size());
  const vk::raii::ShaderModule shader =
      device.createShaderModule({.codeSize = spirv.size(), .pCode = words.data()});
  const vk::PipelineShaderStageCreateInfo stage{
      .stage = vk::ShaderStageFlagBits::eCompute, .module = *shader, .pName = "main"};
  try {
    return device.createComputePipeline(cache, {.stage = stage, .layout = *pipeline_layout});
  } catch (const vk::SystemError& error) {
    supported_if(!is_refusal(result_of(error)), "the driver refuses it (", error.what(), ")");
    throw;
  }
}

void Engine::submit_and_wait(std::span<const vk::CommandBuffer> commands, vk::Fence fence) {
  if (is_lost()) {
    fail(HXR_ERROR_DEVICE, "the device was lost in an earlier run; open a new session");
  }
  try {
    device.resetFences(fence);
    {
      const std::lock_guard lock(queue_mutex_);
      queue_.submit(vk::SubmitInfo{.commandBufferCount = static_cast<uint32_t>(commands.size()),
                                   .pCommandBuffers = commands.data()},
                    fence);
    }
    while (device.waitForFences(fence, VK_TRUE, UINT64_MAX) == vk::Result::eTimeout) {
    }
  } catch (const vk::DeviceLostError&) {
    mark_lost();
    throw;
  }
}

}  // namespace hexrun::vulkan
