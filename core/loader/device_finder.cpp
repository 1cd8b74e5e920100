#include "loader/device_finder.hpp"

#include "base/log.hpp"
#include "internal/suggestion.hpp"
#include "loader/devices.hpp"

namespace hexrun::core {
namespace {

constexpr std::string_view kBestGpu = "gpu";

bool is_bare(std::string_view name) { return name.find(':') == std::string_view::npos; }

const hxr_backend& find_backend(const Registry& registry, std::string_view device) {
  const std::string_view name = device.substr(0, device.find(':'));
  std::vector<std::string> names;
  for (const hxr_backend* backend : registry.backends()) {
    if (answers_to(*backend, name)) {
      return *backend;
    }
    names.emplace_back(backend->name);
    if (backend->alias != nullptr) {
      names.emplace_back(backend->alias);
    }
  }
  if (name == kBestGpu) {
    fail(HXR_ERROR_DEVICE, "there is no device '", device, "': 'gpu' is the best GPU, and takes ",
         "no number. See 'hexrun devices' for the name of each.");
  }
  names.emplace_back(kBestGpu);
  fail(HXR_ERROR_DEVICE, "unknown device '", name, "'", suggestion(name, names),
       " See 'hexrun devices'.");
}

/// "npu:1" demands that device. A bare "npu" takes the first real one, or else an emulator.
DeviceInfo choose(const Backend& backend, std::string_view name, bool may_be_absent) {
  const auto is_useless = [&](const DeviceInfo& device) {
    return !device.unavailable.empty() &&
           !(may_be_absent && (device.flags & HXR_DEVICE_CROSS_COMPILES) != 0);
  };
  std::vector<DeviceInfo> devices = backend.devices();
  if (!is_bare(name)) {
    const std::string exact = text(backend.name, name.substr(name.find(':')));
    std::erase_if(devices, [&](const DeviceInfo& device) { return device.name != exact; });
    if (devices.empty()) {
      fail(HXR_ERROR_DEVICE, "there is no device '", name, "'. See 'hexrun devices'.");
    }
  }
  const DeviceInfo& best = *std::ranges::min_element(devices, {}, [&](const DeviceInfo& device) {
    return std::pair(is_useless(device), device.emulated());
  });
  if (is_useless(best)) {
    fail(HXR_ERROR_DEVICE, "the device '", best.name, "' is not available: ", best.unavailable);
  }
  return best;
}

std::string describe_lack_of_gpu(const std::vector<DeviceInfo>& devices) {
  std::vector<std::string> reasons;
  for (const DeviceInfo& device : devices) {
    if (device.unavailable == kDriverWasForked) {
      return text("found no real GPU: ", kDriverWasForked);
    }
    if (device.is_gpu()) {
      reasons.push_back(device.unavailable.empty()
                            ? text("'", device.name, "' is a software driver")
                            : text("'", device.name, "' is not available: ", device.unavailable));
    }
  }
  return reasons.empty() ? "found no GPU" : text("found no real GPU (", join(reasons, "; "), ")");
}

}  // namespace

bool answers_to(const hxr_backend& backend, std::string_view name) {
  return name == backend.name || (backend.alias != nullptr && name == backend.alias);
}

bool means_best_gpu(const Registry& registry, std::string_view name) {
  const auto has_taken_it = [&](const hxr_backend* backend) { return answers_to(*backend, name); };
  return name == kBestGpu && std::ranges::none_of(registry.backends(), has_taken_it);
}

bool is_better_gpu(const DeviceInfo& device, const DeviceInfo* best) {
  return device.is_gpu() && !device.emulated() && device.unavailable.empty() &&
         (best == nullptr || device.gflops > best->gflops);
}

DeviceFinder::DeviceFinder(const Registry& registry, const DeviceRequest& request)
    : registry_(registry), request_(request) {
  bool needs_gpu = false;
  bool isolates_gpu = false;
  const auto note = [&](const std::string& name, bool isolates) {
    if (means_best_gpu(registry, name)) {
      needs_gpu = true;
      isolates_gpu = isolates_gpu || isolates;
    } else if (const hxr_backend& own = find_backend(registry, name); isolates) {
      isolated_.insert(&own);
    }
  };
  for (const std::string& name : request.isolated) {
    note(name, true);
  }
  for (const std::string& name : request.names) {
    note(name, request.isolates_named);
  }
  for (const std::string& name : request.pinned) {
    note(name, request.isolates_named);
  }
  if (needs_gpu) {
    search_for_gpu(isolates_gpu);
  }
}

void DeviceFinder::mark_named(const hxr_backend& own) {
  if (request_.isolates_named) {
    isolated_.insert(&own);
  }
}

std::shared_ptr<const Backend> DeviceFinder::connect(const hxr_backend& own, bool isolates) const {
  const std::optional<uint64_t> timeout_ms = request_.hang_timeout_ms;
  return std::make_shared<Backend>(registry_, own, isolates ? timeout_ms : std::nullopt);
}

const std::shared_ptr<const Backend>& DeviceFinder::reach(const hxr_backend& own) {
  std::shared_ptr<const Backend>& reached = reached_[&own];
  if (!reached) {
    reached = connect(own, isolated_.contains(&own));
  }
  return reached;
}

// If the GPU is to be isolated, so is the search, and no driver starts in this process.
void DeviceFinder::search_for_gpu(bool isolates) {
  const hxr_backend* winner = nullptr;
  std::vector<DeviceInfo> seen;
  for (const hxr_backend* own : registry_.backends()) {
    const std::shared_ptr<const Backend> backend = isolates ? connect(*own, true) : reach(*own);
    for (const DeviceInfo& device : backend->devices()) {
      seen.push_back(device);
      if (is_better_gpu(device, best_gpu_ ? &best_gpu_->info : nullptr)) {
        best_gpu_ = {device, backend};
        winner = own;
      }
    }
    const auto may_be_gpu = [](const DeviceInfo& device) {
      return device.is_gpu() || !device.unavailable.empty();
    };
    if (std::ranges::all_of(backend->devices(), may_be_gpu)) {
      passed_over_.insert(own->name);
    }
  }
  if (best_gpu_) {
    reached_[winner] = best_gpu_->backend;
  } else {
    no_gpu_ = describe_lack_of_gpu(seen);
    passed_over_.emplace(kBestGpu);
  }
}

FoundDevice DeviceFinder::find(std::string_view name) {
  if (means_best_gpu(registry_, name)) {
    if (!best_gpu_) {
      fail(HXR_ERROR_DEVICE, "'gpu' ", no_gpu_, ". See 'hexrun devices'.");
    }
    return *best_gpu_;
  }
  const std::shared_ptr<const Backend>& backend = reach(find_backend(registry_, name));
  const DeviceInfo info = choose(*backend, name, request_.may_be_absent);
  if (info.emulated() && is_bare(name)) {
    notice("found no hardware for '", name, "', so this runs on the emulator '", info.name, "'");
  }
  return {info, backend};
}

std::vector<std::string> DeviceFinder::names_worth_using() {
  std::vector<std::string> kept;
  std::vector<std::pair<std::string, FoundDevice>> software;
  bool lacks_gpu = false;
  for (const std::string& name : request_.names) {
    if (means_best_gpu(registry_, name)) {
      lacks_gpu = !best_gpu_;
      if (best_gpu_) {
        kept.push_back(name);
      }
      continue;
    }
    const std::shared_ptr<const Backend>& backend = reach(find_backend(registry_, name));
    const DeviceInfo info = choose(*backend, name, request_.may_be_absent);
    if (is_bare(name) && info.is_gpu() && info.emulated()) {
      software.emplace_back(name, FoundDevice{info, backend});
    } else {
      kept.push_back(name);
    }
  }
  if (kept.empty() && software.empty()) {
    return request_.names;  // At most "gpu", for which `find` has the error.
  }
  if (lacks_gpu) {
    notice("'gpu' ", no_gpu_, ", so the list passes over it");
  }
  const bool has_others = !kept.empty();
  for (const auto& [name, device] : software) {
    if (!has_others) {
      kept.push_back(name);
      continue;
    }
    notice("'", name, "' has only a software driver, so the list passes over it; name '",
           device.info.name, "' to use that driver");
    passed_over_.insert({device.backend->name, std::string(kBestGpu)});
  }
  return kept;
}

}  // namespace hexrun::core
