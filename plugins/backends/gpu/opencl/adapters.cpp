#include "gpu/opencl/adapters.hpp"

namespace hexrun::opencl {
namespace {

/// This is a guess at how many workgroups one compute unit runs at once.
constexpr int64_t kWorkgroupsPerComputeUnit = 3;

/// OpenCL does not limit the workgroups of a dispatch, but the hardware beneath some drivers does.
constexpr int64_t kMaxWorkgroups = 65535;

/// A shader takes a binding's offset as 32 bits, in units of 16 bytes.
constexpr cl_ulong kMaxAddressableBytes = cl_ulong{1} << 36;

/// Returns why the device cannot be used, or "" if it can.
std::string why_unavailable(const cl::Device& device) {
  if (device.getInfo<CL_DEVICE_VERSION>() < "OpenCL 1.2") {
    return "the driver is older than OpenCL 1.2";
  }
  if (device.getInfo<CL_DEVICE_AVAILABLE>() == CL_FALSE) {
    return "the driver reports the device as busy";
  }
  if (device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() == CL_FALSE) {
    return "the driver has no compiler";
  }
  if (const size_t size = device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(); size < WORKGROUP_SIZE) {
    return text("a workgroup needs ", WORKGROUP_SIZE, " threads, but the device allows ", size);
  }
  return device.getInfo<CL_DEVICE_ENDIAN_LITTLE>() == CL_FALSE ? "the device is big-endian" : "";
}

Adapter examine(const cl::Platform& platform, const cl::Device& device) {
  const bool is_software = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
  const size_t max_bytes =
      std::min(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(), kMaxAddressableBytes);
  Adapter adapter{platform, device};
  // Some drivers count trailing NULs as part of a string, so each is cut at its first one.
  adapter.info = {
      .description = text(device.getInfo<CL_DEVICE_NAME>().c_str(), ", ",
                          device.getInfo<CL_DEVICE_VERSION>().c_str()),
      .flags = gpu::kDeviceFlags | HXR_DEVICE_HAS_F16 | (is_software ? HXR_DEVICE_EMULATED : 0),
      .unavailable = why_unavailable(device)};
  adapter.limits = {.max_allocation_bytes = max_bytes,
                    .max_binding_bytes = max_bytes,
                    .max_workgroups = {kMaxWorkgroups, kMaxWorkgroups},
                    .resident_workgroups =
                        kWorkgroupsPerComputeUnit * device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()};
  return adapter;
}

/// Having no platform is an error to the ICD loader, and an empty list here.
std::vector<cl::Platform> list_platforms() {
  try {
    std::vector<cl::Platform> platforms;
    cl::Platform::get(&platforms);
    return platforms;
  } catch (const cl::Error&) {
    return {};
  }
}

/// A platform that fails has no devices, so that it does not hide those of the others.
std::vector<cl::Device> list_devices(const cl::Platform& platform) {
  try {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    return devices;
  } catch (const cl::Error&) {
    return {};
  }
}

}  // namespace

std::vector<Adapter> list_adapters() {
  // Some drivers initialise themselves during these calls, in a way that is not thread-safe.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<Adapter> adapters;
  for (const cl::Platform& platform : list_platforms()) {
    for (const cl::Device& device : list_devices(platform)) {
      adapters.push_back(checked([&] { return examine(platform, device); }));
    }
  }
  if (adapters.empty()) {
    fail(HXR_ERROR_DEVICE, "no OpenCL driver found a device");
  }
  std::ranges::stable_sort(adapters, {}, [](const Adapter& one) {
    return std::pair(one.info.flags & HXR_DEVICE_EMULATED, -one.limits.resident_workgroups);
  });
  for (size_t i = 0; i < adapters.size(); ++i) {
    adapters[i].info.name = text("opencl:", i);
  }
  return adapters;
}

}  // namespace hexrun::opencl
