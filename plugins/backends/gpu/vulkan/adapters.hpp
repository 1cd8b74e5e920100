// The machine's Vulkan devices, and what each can do.
#pragma once

#include "gpu/runtime/engine.hpp"
#include "gpu/vulkan/api.hpp"

namespace hexrun::vulkan {

struct Adapter {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  sdk::DeviceInfo info;
  gpu::Limits limits;
  uint32_t queue_family;
  uint32_t timestamp_bits;
};

/// The best first: discrete GPUs, integrated ones, and software last.
std::vector<Adapter> adapters();

}  // namespace hexrun::vulkan
