#include "gpu/vulkan/api.hpp"

#include "common/driver_library.hpp"

namespace hexrun::vulkan {
namespace {

vk::raii::Instance create_instance() {
  using GetProcAddr = std::remove_pointer_t<PFN_vkGetInstanceProcAddr>;
  const vk::raii::Context context(
      DriverLibrary("libvulkan.so.1").function<GetProcAddr>("vkGetInstanceProcAddr"));
  const vk::ApplicationInfo application{.pEngineName = "Hexrun", .apiVersion = VK_API_VERSION_1_1};
  return {context, vk::InstanceCreateInfo{.pApplicationInfo = &application}};
}

}  // namespace

const vk::raii::Instance& instance() {
  static const auto* const kept = new vk::raii::Instance(checked(create_instance));
  return *kept;
}

Error to_error(const vk::SystemError& error) {
  const std::string detail = text(" (", error.what(), ")");
  switch (result_of(error)) {
    case vk::Result::eErrorOutOfHostMemory:
      return {HXR_ERROR_MEMORY, "the host is out of memory" + detail};
    case vk::Result::eErrorOutOfDeviceMemory:
    case vk::Result::eErrorTooManyObjects:
      return {HXR_ERROR_MEMORY, "the device is out of memory" + detail};
    case vk::Result::eErrorDeviceLost:
      return {HXR_ERROR_DEVICE, "the device was lost" + detail};
    case vk::Result::eErrorIncompatibleDriver:
      return {HXR_ERROR_DEVICE, "no driver for Vulkan 1.1 is installed"};
    default:
      return {HXR_ERROR_DEVICE, "a Vulkan call failed" + detail};
  }
}

}  // namespace hexrun::vulkan
