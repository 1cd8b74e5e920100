#include "session/device_runner.hpp"

namespace hexrun::core {

Tensors DeviceRunner::run(const Tensors& inputs, const RunContext& context) const {
  Tensors outputs;
  threads_.execute([&] { outputs = executable_.run(inputs, context); });
  return outputs;
}

void DeviceRunner::explain(const Tensors& inputs, RunObserver& observer) const {
  threads_.execute([&] { executable_.explain(inputs, observer); });
}

void DeviceRunner::check_not_forked() const {
  for (const Device& device : options_.devices) {
    if (origin_.is_inherited() && device.info.has_driver()) {
      throw Error(HXR_ERROR_DEVICE, text("device '", device.info.name, "': ", kDriverWasForked),
                  {.reason = std::string(kDriverWasForked), .device = device.info.name});
    }
  }
}

}  // namespace hexrun::core
