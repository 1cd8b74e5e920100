#include "gpu/opencl/adapters.hpp"

#include <bit>
#include <cctype>

namespace hexrun::opencl {
namespace {

/// The planner counts on workgroups of this size, which is also the least that Vulkan allows.
constexpr size_t kLeastWorkgroupSize = 128;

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
  if (const size_t size = device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>();
      size < kLeastWorkgroupSize) {
    return text("a workgroup needs ", kLeastWorkgroupSize, " threads, but the device allows ",
                size);
  }
  return device.getInfo<CL_DEVICE_ENDIAN_LITTLE>() == CL_FALSE ? "the device is big-endian" : "";
}

struct FamilyWord {
  std::string_view word;
  gpu::Family family;
};

/// The first row whose word is in the device's vendor or name gives its family. AMD's own driver
/// names a device by its instruction set, as in "gfx1030", and Mesa names it by its chip.
constexpr std::array<FamilyWord, 15> kFamilyWords{{
    {"nvidia", gpu::Family::kNvidia},
    {"intel", gpu::Family::kIntel},
    {"adreno", gpu::Family::kAdreno},
    {"qualcomm", gpu::Family::kAdreno},
    {"mali", gpu::Family::kMali},
    {"broadcom", gpu::Family::kVideoCore},
    {"gfx1", gpu::Family::kRdna},
    {"navi", gpu::Family::kRdna},
    {"vangogh", gpu::Family::kRdna},
    {"rembrandt", gpu::Family::kRdna},
    {"raphael", gpu::Family::kRdna},
    {"phoenix", gpu::Family::kRdna},
    {"xclipse", gpu::Family::kRdna},
    {"advanced micro devices", gpu::Family::kGcn},
    {"amd", gpu::Family::kGcn},
}};

gpu::Family family_of(const cl::Device& device) {
  std::string names = device.getInfo<CL_DEVICE_VENDOR>() + " " + device.getInfo<CL_DEVICE_NAME>();
  for (char& letter : names) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  for (const auto& [word, family] : kFamilyWords) {
    if (names.find(word) != std::string::npos) {
      return family;
    }
  }
  return gpu::Family::kGeneric;
}

bool has_extension(const cl::Device& device, std::string_view name) {
  const std::string all = text(" ", device.getInfo<CL_DEVICE_EXTENSIONS>().c_str(), " ");
  return all.find(text(" ", name, " ")) != std::string::npos;
}

gpu::Hardware query_hardware(const cl::Device& device) {
  const bool is_software = (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0;
  gpu::Hardware hardware{.family = is_software ? gpu::Family::kGeneric : family_of(device),
                         .is_software = is_software,
                         .is_discrete = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_FALSE,
                         .cores = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()};
  // On RDNA, AMD's own driver counts workgroup processors, each of which is two compute units.
  if (hardware.family == gpu::Family::kRdna &&
      has_extension(device, "cl_amd_device_attribute_query")) {
    hardware.cores *= 2;
  }
  return hardware;
}

/// Returns 0 if the size of a subgroup cannot be pinned, or if it has no shuffles.
int choose_subgroup_size(const cl::Device& device) {
  constexpr size_t kPreferred = 16;
  if (!has_extension(device, "cl_khr_subgroup_shuffle") ||
      !has_extension(device, "cl_intel_required_subgroup_size") ||
      device.getInfo<CL_DEVICE_VERSION>() < "OpenCL 2.0") {
    return 0;
  }
  std::vector<size_t> sizes;
  device.getInfo(CL_DEVICE_SUB_GROUP_SIZES_INTEL, &sizes);
  std::erase_if(sizes, [](size_t size) { return !std::has_single_bit(size); });
  const auto nearest = std::ranges::min_element(sizes, {}, [](size_t size) {
    return size > kPreferred ? size / kPreferred : kPreferred / size;
  });
  return nearest == sizes.end() ? 0 : static_cast<int>(*nearest);
}

gpu::Limits query_limits(const cl::Device& device, const gpu::Hardware& hardware) {
  const size_t max_bytes =
      std::min(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(), kMaxAddressableBytes);
  const size_t threads = std::min(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>(),
                                  device.getInfo<CL_DEVICE_MAX_WORK_ITEM_SIZES>().at(0));
  gpu::Limits limits{.max_allocation_bytes = max_bytes,
                     .max_binding_bytes = max_bytes,
                     .max_workgroups = kMaxWorkgroups,
                     .resident_workgroups = gpu::estimate_resident_workgroups(hardware),
                     .max_workgroup_size = static_cast<int>(threads),
                     .max_shared_bytes = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>(),
                     .family = hardware.family,
                     .features = gpu::kFp16Storage,
                     .subgroup_size = choose_subgroup_size(device)};
  limits.features |= limits.subgroup_size > 0 ? gpu::kSubgroups : 0;
  limits.features |= has_extension(device, "cl_khr_fp16") ? gpu::kFp16Arithmetic : 0;
  limits.features |= has_extension(device, "cl_khr_integer_dot_product") ? gpu::kDotProduct : 0;
  return limits;
}

std::string newest_language(const std::string& device_version) {
  if (device_version >= "OpenCL 3.0") {
    return "CL3.0";
  }
  return device_version >= "OpenCL 2.0" ? "CL2.0" : "CL1.2";
}

Adapter examine(const cl::Platform& platform, const cl::Device& device) {
  Adapter adapter{platform, device};
  adapter.hardware = query_hardware(device);
  adapter.limits = query_limits(device, adapter.hardware);
  adapter.newest_language = newest_language(device.getInfo<CL_DEVICE_VERSION>());
  // Some drivers count trailing NULs as part of a string, so each is cut at its first one.
  adapter.info = {.description = text(device.getInfo<CL_DEVICE_NAME>().c_str(), ", ",
                                      device.getInfo<CL_DEVICE_VERSION>().c_str()),
                  .flags = gpu::kDeviceFlags | HXR_DEVICE_HAS_F16 |
                           (adapter.hardware.is_software ? HXR_DEVICE_EMULATED : 0),
                  .unavailable = why_unavailable(device),
                  .gflops = static_cast<uint64_t>(gpu::estimate_gflops(adapter.hardware)),
                  .queue_depth = gpu::kQueueDepth};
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
    return std::pair(one.hardware.is_software, -gpu::estimate_gflops(one.hardware));
  });
  for (size_t i = 0; i < adapters.size(); ++i) {
    adapters[i].info.name = text("opencl:", i);
  }
  return adapters;
}

}  // namespace hexrun::opencl
