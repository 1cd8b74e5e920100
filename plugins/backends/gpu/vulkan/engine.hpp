// An open Vulkan device: its queue, its memory and its pipelines.
#pragma once

#include "gpu/vulkan/adapters.hpp"

namespace hexrun::vulkan {

extern const std::span<const gpu::KernelCode> kKernels;

struct Buffer : gpu::Buffer {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> handle;
  bool is_coherent = true;
};

struct Pipeline : gpu::Pipeline {
  Owned<VkPipeline> handle;
};

/// Every kernel has the same bindings: the task, the result, and an array of the inputs.
inline constexpr std::array<VkDescriptorSetLayoutBinding, 3> kBindings{{
    {0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT},
    {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT},
    {2, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, SLOTS, VK_SHADER_STAGE_COMPUTE_BIT},
}};

class Engine : public gpu::Engine {
 public:
  explicit Engine(Adapter chosen);
  ~Engine() override { release_pipelines(); }

  std::unique_ptr<gpu::Recording> record(std::span<const gpu::Dispatch> dispatches,
                                         bool timed) override;

  /// One submission. It returns when the device has done it.
  void execute(std::span<const VkCommandBuffer> commands, VkFence fence);

  VkDevice device() const { return owned_device.get(); }

  const Adapter adapter;
  const Owned<VkDevice> owned_device;
  const Owned<VkDescriptorSetLayout> set_layout;
  const Owned<VkPipelineLayout> pipeline_layout;

 private:
  std::unique_ptr<gpu::Buffer> new_buffer(size_t bytes, gpu::Memory memory) override;
  std::unique_ptr<gpu::Pipeline> new_pipeline(std::string_view code, std::string& binary) override;

  VkPhysicalDeviceMemoryProperties memories_{};
  VkQueue queue_{};
  std::mutex queue_mutex_;
};

}  // namespace hexrun::vulkan
