// Vulkan-Hpp's RAII wrappers, on a loader that is opened on first use, and their exceptions as
// Hexrun's errors.
#pragma once

// The plugin does not link the loader, and DriverLibrary opens it in place of Vulkan-Hpp.
#define VK_NO_PROTOTYPES
#define VULKAN_HPP_ENABLE_DYNAMIC_LOADER_TOOL 0
// Structs are filled by designated initialisers. The rest only shortens the build.
#define VULKAN_HPP_NO_CONSTRUCTORS
#define VULKAN_HPP_NO_SETTERS
#define VULKAN_HPP_NO_SMART_HANDLE
#define VULKAN_HPP_NO_SPACESHIP_OPERATOR
#include <vulkan/vulkan_raii.hpp>

#include "hexrun/error.hpp"

namespace hexrun::vulkan {

/// Opens the loader on the first call. The instance is never destroyed, since drivers run their own
/// exit handlers in no known order. Throws HXR_ERROR_DEVICE if there is no loader or no driver.
const vk::raii::Instance& instance();

inline vk::Result result_of(const vk::SystemError& error) {
  return static_cast<vk::Result>(error.code().value());
}

/// Returns an HXR_ERROR_MEMORY or an HXR_ERROR_DEVICE.
Error to_error(const vk::SystemError& error);

/// Calls `action`, and turns Vulkan-Hpp's exceptions into Errors.
template <class Action>
decltype(auto) checked(const Action& action) {
  try {
    return action();
  } catch (const vk::SystemError& error) {
    throw to_error(error);
  }
}

}  // namespace hexrun::vulkan
