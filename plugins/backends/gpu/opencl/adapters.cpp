#include "gpu/opencl/adapters.hpp"

#include "gpu/runtime/device.hpp"

namespace hexrun::opencl {
namespace {

constexpr int64_t kGroupsOfAUnit = 3;

/// OpenCL has no limit on a dispatch's groups, but the hardware beneath some drivers does.
constexpr int64_t kMostGroups = 65535;

template <class T>
T property(cl_device_id device, cl_device_info name) {
  return ask<T>(cl().GetDeviceInfo, device, name);
}

std::string objection_to(cl_device_id device, const std::string& version) {
  if (version < "OpenCL 1.2") {
    return "its driver is older than OpenCL 1.2";
  }
  if (property<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE ||
      property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
    return "it is busy, or its driver has no compiler";
  }
  if (property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) < THREADS) {
    return text("its workgroups have fewer than ", THREADS, " threads");
  }
  return property<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE ? "it is big-endian" : "";
}

Adapter examine(cl_platform_id platform, cl_device_id device) {
  const auto version = property<std::string>(device, CL_DEVICE_VERSION);
  const bool is_software =
      (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  // A binding's offset is 32 bits, in units of 16 bytes.
  const size_t largest =
      std::min(property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE), cl_ulong{1} << 36);
  Adapter adapter{platform, device};
  adapter.info = {
      .description = text(property<std::string>(device, CL_DEVICE_NAME), ", ", version),
      .flags = gpu::kDeviceFlags | HXR_DEVICE_HAS_F16 | (is_software ? HXR_DEVICE_EMULATED : 0),
      .unavailable = objection_to(device, version)};
  adapter.limits = {
      .allocation_bytes = largest,
      .binding_bytes = largest,
      .groups = {kMostGroups, kMostGroups},
      .busy_groups = kGroupsOfAUnit * property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)};
  return adapter;
}

/// Having none is an error to OpenCL, and an empty list here.
template <class Handle, class List, class... Arguments>
std::vector<Handle> list_of(List list, Arguments... arguments) {
  cl_uint count = 0;
  if (list(arguments..., 0, nullptr, &count) != CL_SUCCESS || count == 0) {
    return {};
  }
  std::vector<Handle> handles(count);
  check(list(arguments..., count, handles.data(), nullptr), "listing devices");
  return handles;
}

}  // namespace

// Some drivers set themselves up here, and not safely.
std::vector<Adapter> adapters() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::vector<Adapter> all;
  for (cl_platform_id platform : list_of<cl_platform_id>(cl().GetPlatformIDs)) {
    for (cl_device_id device :
         list_of<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      all.push_back(examine(platform, device));
    }
  }
  if (all.empty()) {
    fail(HXR_ERROR_DEVICE, "no OpenCL driver found a device");
  }
  std::ranges::stable_sort(all, {}, [](const Adapter& one) {
    return std::pair(one.info.flags & HXR_DEVICE_EMULATED, -one.limits.busy_groups);
  });
  for (size_t i = 0; i < all.size(); ++i) {
    all[i].info.name = text("opencl:", i);
  }
  return all;
}

}  // namespace hexrun::opencl
