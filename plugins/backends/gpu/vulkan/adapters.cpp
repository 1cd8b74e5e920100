#include "gpu/vulkan/adapters.hpp"

namespace hexrun::vulkan {
namespace {

/// lavapipe silently ends a thread's loops after 65,535 iterations in all.
constexpr int64_t kSoftwareLoopIterations = 60000;

/// Vulkan 1.1 does not tell how many cores a device has, so this guesses from its type.
int64_t guess_resident_workgroups(vk::PhysicalDeviceType type) {
  switch (type) {
    case vk::PhysicalDeviceType::eDiscreteGpu:
      return 384;
    case vk::PhysicalDeviceType::eCpu:
      return 8;
    default:
      return 48;
  }
}

/// Returns false if the device has no queue for compute.
bool choose_queue_family(Adapter& adapter) {
  const auto families = adapter.device.getQueueFamilyProperties();
  for (uint32_t index = 0; index < families.size(); ++index) {
    if (families[index].queueFlags & vk::QueueFlagBits::eCompute) {
      adapter.queue_family = index;
      adapter.timestamp_bits = families[index].timestampValidBits;
      return true;
    }
  }
  return false;
}

/// Fills in the adapter's flags, limits and queue. Returns why it cannot be used, or "" if it can.
std::string query_capabilities(Adapter& adapter) {
  using Fp16Storage = vk::PhysicalDevice16BitStorageFeatures;
  using Maintenance3 = vk::PhysicalDeviceMaintenance3Properties;
  if (adapter.properties.apiVersion < VK_API_VERSION_1_1) {
    return "the driver is older than Vulkan 1.1";
  }
  const auto features = adapter.device.getFeatures2<vk::PhysicalDeviceFeatures2, Fp16Storage>();
  const auto more = adapter.device.getProperties2<vk::PhysicalDeviceProperties2, Maintenance3>();
  const vk::PhysicalDeviceLimits& limits = adapter.properties.limits;
  const bool is_software = adapter.properties.deviceType == vk::PhysicalDeviceType::eCpu;
  const bool has_fp16 = features.get<Fp16Storage>().storageBuffer16BitAccess != VK_FALSE;

  adapter.info.flags |=
      (has_fp16 ? HXR_DEVICE_HAS_F16 : 0) | (is_software ? HXR_DEVICE_EMULATED : 0);
  adapter.limits = {
      .max_allocation_bytes = more.get<Maintenance3>().maxMemoryAllocationSize,
      .max_binding_bytes = limits.maxStorageBufferRange,
      .max_workgroups = {limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1]},
      .max_loop_iterations = is_software ? kSoftwareLoopIterations : INT64_MAX,
      .resident_workgroups = guess_resident_workgroups(adapter.properties.deviceType)};

  if (!choose_queue_family(adapter)) {
    return "the device has no queue for compute";
  }
  if (limits.maxPerStageDescriptorStorageBuffers < 1 + NUM_SLOTS) {
    return text("a shader needs ", 1 + NUM_SLOTS, " storage buffers, but the device binds only ",
                limits.maxPerStageDescriptorStorageBuffers);
  }
  const vk::PhysicalDeviceFeatures& core = features.get<vk::PhysicalDeviceFeatures2>().features;
  if (core.shaderStorageBufferArrayDynamicIndexing == VK_FALSE) {
    return "the device lacks the feature shaderStorageBufferArrayDynamicIndexing";
  }
  return "";
}

Adapter examine(const vk::raii::PhysicalDevice& device) {
  Adapter adapter{device, device.getProperties()};
  const uint32_t version = adapter.properties.apiVersion;
  adapter.info.description =
      text(adapter.properties.deviceName.data(), ", Vulkan ", VK_API_VERSION_MAJOR(version), ".",
           VK_API_VERSION_MINOR(version));
  adapter.info.flags = gpu::kDeviceFlags;
  adapter.info.unavailable = query_capabilities(adapter);
  return adapter;
}

/// The loader reports drivers that find no hardware as a failure, which is an empty list here.
std::vector<vk::raii::PhysicalDevice> physical_devices() {
  try {
    return instance().enumeratePhysicalDevices();
  } catch (const vk::InitializationFailedError&) {
    return {};
  }
}

}  // namespace

std::vector<Adapter> list_adapters() {
  std::vector<Adapter> adapters;
  for (const vk::raii::PhysicalDevice& device : checked(physical_devices)) {
    adapters.push_back(examine(device));
  }
  if (adapters.empty()) {
    fail(HXR_ERROR_DEVICE, "no Vulkan driver found a device");
  }
  std::ranges::stable_sort(adapters, std::greater(),
                           [](const Adapter& one) { return one.limits.resident_workgroups; });
  for (size_t i = 0; i < adapters.size(); ++i) {
    adapters[i].info.name = text("vulkan:", i);
  }
  return adapters;
}

}  // namespace hexrun::vulkan
