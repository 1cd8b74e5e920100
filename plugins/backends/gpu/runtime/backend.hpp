// Makes a backend of the GPU planner and one API.
#pragma once

#include "gpu/runtime/device.hpp"

namespace hexrun::gpu {

/// `ListAdapters` gives the API's devices, each with its `info`. An ApiEngine is made from one.
template <class ApiEngine, auto ListAdapters>
class ApiDevice : public Device {
 public:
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
        return std::make_shared<ApiEngine>(adapter);
      }
    }
    fail(HXR_ERROR_DEVICE, "it is no longer there");
  }
};

}  // namespace hexrun::gpu
