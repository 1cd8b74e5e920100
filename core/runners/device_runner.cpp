#include "runners/device_runner.hpp"

namespace hexrun::core {

void DeviceRunner::explain(const Tensors& inputs, RunObserver& observer) const {
  options_.host->execute([&] { executable_.explain(inputs, observer); });
}

size_t DeviceRunner::capacity() const {
  size_t runs = options_.host->num_threads();
  for (const Device& device : options_.devices) {
    runs += device.info.waits() ? device.info.queue_depth : 0;
  }
  return runs;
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
