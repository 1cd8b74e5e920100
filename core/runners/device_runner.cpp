#include "runners/device_runner.hpp"

namespace hexrun::core {

DeviceRunner::DeviceRunner(std::unique_ptr<Graph> graph, CompileOptions options,
                           DeviceChoices choices)
    : options_(std::move(options)),
      executable_(std::move(graph), options_, 0,
                  {std::move(choices.devices), std::move(choices.reason), options_.holds_notices}) {
}

void DeviceRunner::explain(const Tensors& inputs, RunObserver& observer) const {
  options_.host->execute([&] { executable_.explain(inputs, observer); });
}

size_t capacity_of(const CompileOptions& options) {
  size_t runs = options.host->num_threads();
  for (const Device& device : options.devices) {
    runs += device.info.waits() ? device.info.queue_depth : 0;
  }
  return runs;
}

void check_not_forked(const CompileOptions& options, const ProcessOrigin& origin) {
  for (const Device& device : options.devices) {
    if (origin.is_inherited() && device.info.has_driver()) {
      throw Error(HXR_ERROR_DEVICE, text("device '", device.info.name, "': ", kDriverWasForked),
                  {.reason = std::string(kDriverWasForked), .device = device.info.name});
    }
  }
}

}  // namespace hexrun::core
