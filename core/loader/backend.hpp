// A backend as the core reaches it: directly or, if it is isolated, through the proxy.
#pragma once

#include <optional>

#include "loader/registry.hpp"

namespace hexrun::core {

struct DeviceInfo {
  std::string name;
  std::string description;
  uint32_t flags = 0;
  std::string unavailable;  ///< Empty if it can be opened.
  uint64_t gflops = 0;      ///< Its backend's estimate, or 0.
  size_t queue_depth = 0;   ///< How many runs it is given at once, if it waits.

  bool waits() const { return (flags & HXR_DEVICE_WAITS) != 0; }
  bool has_own_memory() const { return (flags & HXR_DEVICE_OWN_MEMORY) != 0; }
  bool is_gpu() const { return (flags & HXR_DEVICE_GPU) != 0; }
  bool emulated() const { return (flags & HXR_DEVICE_EMULATED) != 0; }
  bool has_driver() const { return (flags & HXR_DEVICE_HAS_DRIVER) != 0; }
  bool keeps_tensors() const { return (flags & HXR_DEVICE_KEEPS_TENSORS) != 0; }
  bool has_f16_borders() const { return (flags & HXR_DEVICE_F16_BORDERS) != 0; }
  bool rounds_to_integers() const { return (flags & (HXR_DEVICE_INT8 | HXR_DEVICE_INT16)) != 0; }

  /// The best arithmetic that it has for GEMM and convolution: "fp32", "int16" or "int8".
  std::string_view arithmetic() const;
};

/// Why a device with a driver cannot be used in a child process, and what to do instead.
inline constexpr std::string_view kDriverWasForked =
    "this process was forked after a device's driver had started, and a driver does not survive "
    "that; fork first, spawn the process, or make a session here that isolates the device";

/// Its functions from `close` on are the proxy's, if it is isolated.
class Backend : public hxr_backend {
 public:
  /// With a timeout, it is isolated. The registry must outlive it.
  Backend(const Registry& registry, const hxr_backend& own,
          std::optional<uint64_t> timeout_ms = std::nullopt);

  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// Never empty: a backend that fails, or finds nothing, has one unavailable device.
  const std::vector<DeviceInfo>& devices() const { return devices_; }

  /// `needed` is kept until the device is closed.
  std::shared_ptr<hxr_device> open_device(const hxr_device_config& config,
                                          std::shared_ptr<const void> needed = nullptr) const;

  const std::filesystem::path& file() const { return file_; }
  bool is_isolated() const { return proxy_ != nullptr; }

 private:
  void isolate(const Registry& registry, uint64_t timeout_ms);
  void find_devices();
  void find_devices_unless_forked();

  const std::filesystem::path& file_;
  const hxr_proxy* proxy_ = nullptr;
  std::vector<const char*> files_;
  hxr_target target_{};
  std::vector<DeviceInfo> devices_;
};

}  // namespace hexrun::core
