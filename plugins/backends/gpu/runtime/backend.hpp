// Joins the GPU backend to one API, in the form that sdk::BackendAdapter takes.
#pragma once

#include "gpu/runtime/instance.hpp"

namespace hexrun::gpu {

/// `ListAdapters` returns the API's physical devices, each of which has an sdk::DeviceInfo named
/// `info`. `ApiEngine::open` makes an Engine of one of them.
template <class ApiEngine, auto ListAdapters>
class ApiDevice : public Device {
 public:
  using Program = gpu::Program;
  using Instance = gpu::Instance;

  explicit ApiDevice(const sdk::DeviceConfig& config)
      : Device(Engine::shared(config.name, [&] { return open(config.name); }), config) {}

  static std::vector<sdk::DeviceInfo> enumerate() {
    std::vector<sdk::DeviceInfo> devices;
    for (const auto& adapter : ListAdapters()) {
      devices.push_back(adapter.info);
    }
    return devices;
  }

 private:
  static std::shared_ptr<Engine> open(const std::string& name) {
    for (const auto& adapter : ListAdapters()) {
      if (adapter.info.name == name) {
        return ApiEngine::open(adapter);
      }
    }
    fail(HXR_ERROR_DEVICE, "the driver no longer lists the device '", name, "'");
  }
};

}  // namespace hexrun::gpu
