#include "gpu/vulkan/api.hpp"

#include "gpu/runtime/loader_library.hpp"

namespace hexrun::vulkan {
namespace {

Api load() {
  const auto address_of =
      gpu::DriverLibrary("libvulkan.so.1").find<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr");
  Api api{};
  const auto find = [&](const char* name) {
    const PFN_vkVoidFunction function = address_of(api.instance, name);
    if (function == nullptr) {
      fail(HXR_ERROR_DEVICE, "the Vulkan loader is older than 1.1: it has no ", name);
    }
    return function;
  };
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Hexrun",
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  check(reinterpret_cast<PFN_vkCreateInstance>(find("vkCreateInstance"))(&info, nullptr,
                                                                         &api.instance),
        "vkCreateInstance");
#define HEXRUN_LOAD(name) api.name = reinterpret_cast<PFN_vk##name>(find("vk" #name));
  HEXRUN_VULKAN_FUNCTIONS(HEXRUN_LOAD)
#undef HEXRUN_LOAD
  return api;
}

}  // namespace

const Api& vk() {
  static const Api api = load();
  return api;
}

void check(VkResult result, std::string_view what) {
  switch (result) {
    case VK_SUCCESS:
      return;
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      fail(HXR_ERROR_MEMORY, "the host is out of memory (", what, ")");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS:
      fail(HXR_ERROR_MEMORY, "the device is out of memory (", what, ")");
    case VK_ERROR_DEVICE_LOST:
      fail(HXR_ERROR_DEVICE, "the device was lost (", what, ")");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      fail(HXR_ERROR_DEVICE, "no driver for Vulkan 1.1 is installed");
    default:
      fail(HXR_ERROR_DEVICE, what, " failed with VkResult ", static_cast<int>(result));
  }
}

}  // namespace hexrun::vulkan
