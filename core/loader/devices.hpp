// Opens the devices that a user names, and the fallbacks after them.
#pragma once

#include "base/disk_cache.hpp"
#include "base/run_queue.hpp"
#include "hexrun/error.hpp"
#include "ir/prebuilt.hpp"
#include "loader/backend.hpp"
#include "loader/host_memory.hpp"

namespace hexrun::core {

/// A device has dropped a request: it can restart and has lost its work, or it refuses the shapes.
/// This is not an Error, so that it passes every handler on its way to `Failover`.
struct DeviceLost : std::runtime_error {
  DeviceLost(std::string name, const Error& cause)
      : std::runtime_error(cause.what()), device(std::move(name)), status(cause.status()) {}

  bool is_refusal() const { return status == HXR_ERROR_UNSUPPORTED; }

  std::string device;
  hxr_status status;
  std::set<std::string> refused_nodes;  ///< The names of those in the partitions that it refuses.
};

struct Device {
  /// Whether a node that has no pin may go to it.
  bool takes_free_nodes(bool allow_fallback) const {
    return listed || (allow_fallback && !only_for_pins);
  }

  const std::string& name() const { return info.name; }

  /// Whether it follows every list, as the CPU does.
  bool is_fallback() const { return backend->fallback_order != 0; }

  bool restarts() const { return (info.flags & HXR_DEVICE_RESTARTS) != 0; }

  /// Whether the next devices take the shapes that its `instantiate` declines.
  bool refuses_shapes() const { return !is_fallback(); }

  /// Whether it is offered narrow forms of that type.
  bool wants_narrow(hxr_dtype dtype) const {
    return dtype == HXR_F16 ? has_f16_borders : (info.flags & HXR_DEVICE_INT8_BORDERS) != 0;
  }

  /// Whether the hardware is absent, so that it is open only to compile.
  bool is_absent() const { return !info.unavailable.empty(); }

  /// The failure, with the device's name and, if the device is at fault, its plugin's file.
  Error annotate(const Error& error) const;

  /// Calls `action`, which instantiates or runs on this device. Throws DeviceLost or an Error.
  template <class Action>
  decltype(auto) call(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (restarts() && error.status() == HXR_ERROR_DEVICE) {
        throw DeviceLost(info.name, annotate(error));
      }
      throw annotate(error);
    }
  }

  DeviceInfo info;
  std::shared_ptr<const Backend> backend;
  bool listed;  ///< The user asked for it; the others are fallbacks.
  std::shared_ptr<const DiskCache> cache;
  std::shared_ptr<hxr_device> handle;
  std::shared_ptr<RunQueue> queue;  ///< For the runs of its partitions, if it waits.
  bool lacks_precision = false;     ///< It cannot keep the precision that the user asked for.
  bool has_f16_borders = false;     ///< It asks for them, and the precision allows it.
  bool only_for_pins = false;
  Prebuilt::Target target;
  std::shared_ptr<HostMemory> host_memory;  ///< Null unless its backend has an allocator.
  std::set<std::string> listed_as;          ///< The names by which the list means it.
  std::set<std::string> pinned_as;          ///< The names by which pins mean it.
  std::set<std::string> refused_nodes;  ///< In a standby, the names of those that it is not given.
};

inline constexpr uint64_t kDefaultHangTimeoutMs = 30'000;

struct DeviceRequest {
  std::vector<std::string> names;    ///< Empty lists the first fallback.
  std::vector<std::string> options;  ///< Each "BACKEND.KEY=VALUE" or "DEVICE.KEY=VALUE".
  std::set<std::string> pinned;
  bool has_others_options = false;  ///< Some may be for backends that are not opened.
  bool fuse = true;
  std::string precision;  ///< Empty unless the user gave one.
  std::filesystem::path cache_folder;
  std::shared_ptr<PackagedEntries> packaged_entries;  ///< May be null.
  bool may_be_absent = false;                         ///< The devices are only to compile.
  bool isolates_named = false;                        ///< The listed and the pinned.
  std::vector<std::string> isolated;
  uint64_t hang_timeout_ms = kDefaultHangTimeoutMs;  ///< Of an isolated or a shared device.
};

/// What "auto" chooses among: the hardware that can be opened, with the highest estimate of speed
/// first, and then the first fallback.
std::vector<DeviceInfo> real_devices(const Registry& registry, const DeviceRequest& request);

/// The listed devices, in order, then the fallbacks, and then those that only pins name.
std::vector<Device> open_devices(const Registry& registry, const DeviceRequest& request);

/// What `open_devices` would give for a list of some of `opened`, by their own names.
std::vector<Device> with_list(const std::vector<Device>& opened,
                              const std::vector<std::string>& names);

}  // namespace hexrun::core
