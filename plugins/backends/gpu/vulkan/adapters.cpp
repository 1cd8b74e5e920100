#include "gpu/vulkan/adapters.hpp"

namespace hexrun::vulkan {
namespace {

/// lavapipe silently ends a thread's loops after 65,535 iterations in all.
constexpr int64_t kSoftwareLoopIterations = 60000;

struct Vendor {
  uint32_t id;
  gpu::Family family;
};

constexpr std::array<Vendor, 8> kVendors{{
    {0x1002, gpu::Family::kGcn},
    {0x10DE, gpu::Family::kNvidia},
    {0x13B5, gpu::Family::kMali},
    {0x144D, gpu::Family::kRdna},  // Samsung's Xclipse
    {0x14E4, gpu::Family::kVideoCore},
    {0x5143, gpu::Family::kAdreno},
    {0x8086, gpu::Family::kIntel},
    {0x4D4F4351, gpu::Family::kAdreno},  // Qualcomm's ACPI id
}};

/// Among AMD's GPUs, only RDNA has subgroups of 32.
gpu::Family family_of(const DeviceQuery& query, uint32_t vendor_id) {
  const auto* vendor = std::ranges::find(kVendors, vendor_id, &Vendor::id);
  if (vendor == kVendors.end()) {
    return gpu::Family::kGeneric;
  }
  const auto sizes = query.properties<vk::PhysicalDeviceSubgroupSizeControlProperties>(
      VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  const bool is_rdna = vendor->family == gpu::Family::kGcn && sizes.minSubgroupSize == 32;
  return is_rdna ? gpu::Family::kRdna : vendor->family;
}

/// Only the vendors' own extensions tell this. Returns 0 if the device has none of them.
int64_t count_cores(const DeviceQuery& query) {
  const auto nvidia = query.properties<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(
      VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
  const auto amd = query.properties<vk::PhysicalDeviceShaderCoreProperties2AMD>(
      VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME);
  const auto arm = query.properties<vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM>(
      VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME);
  return std::max({nvidia.shaderSMCount, amd.activeComputeUnitCount, arm.shaderCoreCount});
}

gpu::Hardware query_hardware(const DeviceQuery& query,
                             const vk::PhysicalDeviceProperties& properties) {
  if (properties.deviceType == vk::PhysicalDeviceType::eCpu) {
    return {.is_software = true};
  }
  return {.family = family_of(query, properties.vendorID),
          .is_discrete = properties.deviceType != vk::PhysicalDeviceType::eIntegratedGpu,
          .cores = count_cores(query)};
}

gpu::Limits query_limits(const DeviceQuery& query, const Adapter& adapter) {
  const vk::PhysicalDeviceLimits& limits = adapter.properties.limits;
  const auto more = query.properties<vk::PhysicalDeviceMaintenance3Properties>();
  const uint32_t threads =
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  return {.max_allocation_bytes = more.maxMemoryAllocationSize,
          .max_binding_bytes = limits.maxStorageBufferRange,
          .max_workgroups = limits.maxComputeWorkGroupCount[0],
          .max_loop_iterations = adapter.hardware.is_software ? kSoftwareLoopIterations : INT64_MAX,
          .resident_workgroups = gpu::estimate_resident_workgroups(adapter.hardware),
          .max_workgroup_size = static_cast<int>(threads),
          .max_shared_bytes = limits.maxComputeSharedMemorySize,
          .family = adapter.hardware.family};
}

/// Fills in the adapter's flags, limits and queue. Returns why it cannot be used, or "" if it can.
std::string query_capabilities(Adapter& adapter) {
  if (adapter.properties.apiVersion < VK_API_VERSION_1_1) {
    return "the driver is older than Vulkan 1.1";
  }
  const DeviceQuery query(adapter.device);
  adapter.hardware = query_hardware(query, adapter.properties);
  adapter.limits = query_limits(query, adapter);
  adapter.details = query_features(query, adapter.limits);
  adapter.info.flags |= (adapter.limits.has(gpu::kFp16Storage) ? HXR_DEVICE_HAS_F16 : 0) |
                        (adapter.hardware.is_software ? HXR_DEVICE_EMULATED : 0);

  // The one extra makes Vulkan win a tie with OpenCL on the same GPU, as it has more to offer.
  adapter.info.gflops = gpu::estimate_gflops(adapter.hardware) + 1;
  adapter.info.queue_depth = gpu::kQueueDepth;
  adapter.memory = adapter.device.getMemoryProperties();

  const std::optional<QueueChoice> queues =
      choose_queues(adapter.device.getQueueFamilyProperties());
  if (!queues) {
    return "the device has no queue for compute";
  }
  adapter.queues = *queues;
  const uint32_t buffers = adapter.properties.limits.maxPerStageDescriptorStorageBuffers;
  if (buffers < gpu::kNumTensorBindings) {
    return text("a shader needs ", gpu::kNumTensorBindings,
                " storage buffers, but the device binds only ", buffers);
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
    adapters.push_back(checked([&] { return examine(device); }));
  }
  if (adapters.empty()) {
    fail(HXR_ERROR_DEVICE, "no Vulkan driver found a device");
  }
  std::ranges::stable_sort(adapters, {}, [](const Adapter& one) {
    return std::pair(one.hardware.is_software, -gpu::estimate_gflops(one.hardware));
  });
  for (size_t i = 0; i < adapters.size(); ++i) {
    adapters[i].info.name = text("vulkan:", i);
  }
  return adapters;
}

}  // namespace hexrun::vulkan
