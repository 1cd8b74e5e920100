// The GPU backend, short of its API: a plugin derives from Device, and adds `enumerate`.
#pragma once

#include "gpu/runtime/instance.hpp"

namespace hexrun::gpu {

/// The flags that every GPU has.
inline constexpr uint32_t kDeviceFlags = HXR_DEVICE_OWN_MEMORY | HXR_DEVICE_WAITS;

class Device {
 public:
  using Program = gpu::Program;
  using Instance = gpu::Instance;

  Device(std::shared_ptr<Engine> opened, const sdk::DeviceConfig& given);

  static bool knows(std::string_view domain, const hxr_op& op);
  void supports(Node node) const;

  const std::shared_ptr<Engine> engine;
  const sdk::DeviceConfig config;
  const Limits limits;
  const std::shared_ptr<Residents> residents;
  mutable Workspaces workspaces;
};

}  // namespace hexrun::gpu
