#include "loader/backend.hpp"

#include "base/boundary.hpp"
#include "base/deferred_exception.hpp"
#include "os/fork.hpp"

namespace hexrun::core {
namespace {

/// For a backend that gives none. It fills a card whose link has seven times its own latency.
constexpr uint64_t kQueueDepth = 8;
constexpr uint64_t kDeepestQueue = 1024;

}  // namespace

std::string_view DeviceInfo::arithmetic() const {
  if (!rounds_to_integers()) {
    return "fp32";
  }
  return (flags & HXR_DEVICE_INT8) != 0 ? "int8" : "int16";
}

Backend::Backend(const Registry& registry, const hxr_backend& own,
                 std::optional<uint64_t> timeout_ms)
    : hxr_backend(own), file_(registry.plugin_of(own).path) {
  if (timeout_ms) {
    isolate(registry, *timeout_ms);
    find_devices();
  } else {
    find_devices_unless_forked();
  }
}

// An inherited driver's exit handler waits for its threads, and would take another driver's new
// ones for them. So then only the fallbacks, which have no driver, are asked for their devices.
// The lock also keeps a fork from coming while a driver starts.
void Backend::find_devices_unless_forked() {
  static ForkSafeMutex mutex;
  static std::optional<ProcessOrigin> first_driver;
  const std::lock_guard lock(mutex);
  if (first_driver && first_driver->is_inherited() && fallback_order == 0) {
    devices_ = {{.name = name, .unavailable = std::string(kDriverWasForked)}};
    return;
  }
  find_devices();
  if (!first_driver && std::ranges::any_of(devices_, &DeviceInfo::has_driver)) {
    first_driver.emplace();
  }
}

void Backend::isolate(const Registry& registry, uint64_t timeout_ms) {
  for (const Plugin& plugin : registry.plugins()) {
    if (plugin.path == file_ || !plugin.op_sets.empty()) {
      files_.push_back(plugin.path.c_str());
    }
    if (proxy_ == nullptr && plugin.proxy) {
      proxy_ = &*plugin.proxy;
    }
  }
  if (proxy_ == nullptr) {
    fail(HXR_ERROR_DEVICE, "cannot isolate '", name, "': no plugin has a proxy");
  }
  target_ = {sizeof target_, name, files_.size(), files_.data(), timeout_ms};
  hxr_backend stand_in = adopt(proxy_->backend);
  stand_in.fallback_order = fallback_order;
  stand_in.name = name;
  stand_in.alias = alias;
  stand_in.knows = knows;
  stand_in.compile = compile != nullptr ? stand_in.compile : nullptr;
  stand_in.save = nullptr;  // A package is made with no isolation.
  stand_in.load = load != nullptr ? stand_in.load : nullptr;
  hxr_backend::operator=(stand_in);
}

void Backend::find_devices() {
  auto sink = sink_of<hxr_device_info>([&](const hxr_device_info* foreign) {
    const hxr_device_info info = adopt(foreign);
    devices_.push_back({
        .name = std::string(or_empty(info.name)),
        .description = std::string(or_empty(info.description)),
        .flags = info.flags,
        .unavailable = std::string(or_empty(info.unavailable)),
        .gflops = info.gflops,
        .queue_depth =
            info.queue_depth > 0 ? std::min(info.queue_depth, kDeepestQueue) : kQueueDepth,
    });
  });
  const hxr_status status =
      is_isolated() ? proxy_->enumerate(&target_, sink.call, &sink) : enumerate(sink.call, &sink);
  sink.rethrow();
  if (status == HXR_ERROR_MEMORY) {  // That says nothing of the device.
    check(status);
  }
  if (status != HXR_OK) {
    devices_ = {{.name = name, .unavailable = take_failure(status).what()}};
  } else if (devices_.empty()) {
    devices_ = {{.name = name, .unavailable = "the backend found no device"}};
  }
  for (DeviceInfo& device : devices_) {
    if (device.name != name && !device.name.starts_with(text(name, ":"))) {
      device = {.name = name,
                .unavailable = text("'", file_.string(), "' calls a device '", device.name,
                                    "', but it must be '", name, "' or start with '", name, ":'")};
    }
  }
}

std::shared_ptr<hxr_device> Backend::open_device(const hxr_device_config& config,
                                                 std::shared_ptr<const void> needed) const {
  hxr_device* handle = nullptr;
  check(is_isolated() ? proxy_->open(&target_, &config, &handle) : open(&config, &handle));
  return {handle, [close = close, needed = std::move(needed)](hxr_device* own) { close(own); }};
}

}  // namespace hexrun::core
