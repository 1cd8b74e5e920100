#include "gpu/vulkan/adapters.hpp"

#include "gpu/runtime/device.hpp"

namespace hexrun::vulkan {
namespace {

/// Vulkan 1.1 does not tell how many cores a device has, so this goes by its kind.
int64_t busy_groups(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
      return 384;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
      return 8;
    default:
      return 48;
  }
}

/// Returns whether there is one.
bool find_compute_queue(Adapter& adapter) {
  uint32_t count = 0;
  vk().GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk().GetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, families.data());
  const auto found = std::ranges::find_if(
      families, [](const auto& family) { return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
  adapter.queue_family = found - families.begin();
  adapter.timestamp_bits = found != families.end() ? found->timestampValidBits : 0;
  return found != families.end();
}

/// Returns why it cannot be used, if so.
std::string examine(Adapter& adapter) {
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  if (adapter.properties.apiVersion < VK_API_VERSION_1_1) {
    return "its driver is older than Vulkan 1.1";
  }
  VkPhysicalDevice16BitStorageFeatures halves{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = &halves};
  vk().GetPhysicalDeviceFeatures2(adapter.handle, &features);
  VkPhysicalDeviceMaintenance3Properties sizes{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 more{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                   .pNext = &sizes};
  vk().GetPhysicalDeviceProperties2(adapter.handle, &more);

  const bool is_software = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  adapter.info.flags |= (halves.storageBuffer16BitAccess != 0 ? HXR_DEVICE_HAS_F16 : 0) |
                        (is_software ? HXR_DEVICE_EMULATED : 0);
  adapter.limits = {
      .allocation_bytes = sizes.maxMemoryAllocationSize,
      .binding_bytes = limits.maxStorageBufferRange,
      .groups = {limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]},
      .loop_turns = is_software ? 60000 : INT64_MAX,
      .busy_groups = busy_groups(adapter.properties.deviceType)};
  if (!find_compute_queue(adapter)) {
    return "it has no queue for compute";
  }
  if (limits.maxPerStageDescriptorStorageBuffers < 1 + SLOTS ||
      features.features.shaderStorageBufferArrayDynamicIndexing == 0) {
    return text("its shaders cannot choose among ", 1 + SLOTS, " storage buffers");
  }
  return "";
}

}  // namespace

std::vector<Adapter> adapters() {
  uint32_t count = 0;
  const VkResult result = vk().EnumeratePhysicalDevices(vk().instance, &count, nullptr);
  if (result == VK_ERROR_INITIALIZATION_FAILED || count == 0) {
    fail(HXR_ERROR_DEVICE, "no Vulkan driver found a device");
  }
  std::vector<VkPhysicalDevice> handles(count);
  check(vk().EnumeratePhysicalDevices(vk().instance, &count, handles.data()),
        "vkEnumeratePhysicalDevices");

  std::vector<Adapter> all;
  for (VkPhysicalDevice handle : std::span(handles).first(count)) {
    Adapter& adapter = all.emplace_back(Adapter{handle});
    vk().GetPhysicalDeviceProperties(handle, &adapter.properties);
    const uint32_t version = adapter.properties.apiVersion;
    adapter.info.description =
        text(adapter.properties.deviceName, ", Vulkan ", VK_API_VERSION_MAJOR(version), ".",
             VK_API_VERSION_MINOR(version));
    adapter.info.flags = gpu::kDeviceFlags;
    adapter.info.unavailable = examine(adapter);
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const Adapter& one) { return one.limits.busy_groups; });
  for (size_t i = 0; i < all.size(); ++i) {
    all[i].info.name = text("vulkan:", i);
  }
  return all;
}

}  // namespace hexrun::vulkan
