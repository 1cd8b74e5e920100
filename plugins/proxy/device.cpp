#include "proxy/device.hpp"

namespace hexrun::isolation {

Device::Device(const hxr_target& target, const hxr_device_config& config)
    : target_(target),
      opening_(Request::kOpen, config.flags, config.name, config.num_options),
      name_(config.name),
      services_(std::make_shared<Services>(config.cache)) {
  for (size_t i = 0; i < config.num_options; ++i) {
    opening_.put(config.option_keys[i], config.option_values[i]);
  }
  blob_target_ = start_worker().string();
}

Device::~Device() {
  if (worker_) {
    worker_->tell(Writer(Request::kClose));
  }
}

Reader Device::start_worker() const {
  if (const std::shared_ptr<Worker> lost = std::move(worker_)) {
    sdk::notice("the backend '", target_.backend, "' gets a new worker: the last ", lost->end());
  }
  auto started = std::make_shared<Worker>(target_, *services_);
  Reader reply = started->ask(opening_);
  worker_ = std::move(started);
  return reply;
}

std::shared_ptr<Worker> Device::worker() const {
  const std::lock_guard lock(mutex_);
  if (!worker_ || worker_->is_lost()) {
    start_worker();
  }
  return worker_;
}

// A backend that never works must not make every request wait for a worker to start and to die.
std::shared_ptr<Worker> Device::worker_for_request() const {
  constexpr int kFreeStarts = 3;
  constexpr int kMostDoublings = 6;
  const std::lock_guard lock(mutex_);
  if (!worker_ || worker_->is_lost()) {
    const Clock::time_point now = Clock::now();
    if (fruitless_starts_ >= kFreeStarts && now < next_start_) {
      fail(HXR_ERROR_DEVICE, "the backend's last ", fruitless_starts_.load(),
           " workers finished no run, so the next starts in ",
           std::chrono::ceil<std::chrono::seconds>(next_start_ - now).count(), " s");
    }
    const int doublings = std::clamp(++fruitless_starts_ - kFreeStarts, 0, kMostDoublings);
    next_start_ = now + std::chrono::seconds(1 << doublings);
    start_worker();
  }
  return worker_;
}

// An operator that the backend cannot even be asked about is for the next device. The host takes
// HXR_ERROR_DEVICE from a device that restarts to mean that.
void Device::supports(sdk::Node node) const {
  {
    const std::lock_guard lock(mutex_);
    if (fatal_.contains(node.get()->definition)) {
      fail(HXR_ERROR_DEVICE, "the worker was lost over another ", node.op());
    }
  }
  const WrittenGraph graph = write_surroundings(node);
  const size_t place = std::ranges::find(graph.values, node.output()) - graph.values.begin();
  const Id id = new_id();
  const Services::Loan loan(*services_, id,
                            [&](size_t number) { return graph.values.at(number).load(); });
  std::shared_ptr<Worker> asked;
  try {
    asked = worker();
    asked->ask(Writer(Request::kSupports, id, graph.message, place));
  } catch (const Error& error) {
    if (asked && !asked->is_lost()) {
      throw;
    }
    sdk::notice("the backend '", target_.backend, "' was asked about node '", node.name(),
                "', and ", error.what());
    const std::lock_guard lock(mutex_);
    fatal_.insert(node.get()->definition);
    fail(HXR_ERROR_DEVICE, error.what());
  }
}

Remote::~Remote() {
  if (const std::shared_ptr<Worker> worker = home.lock()) {
    worker->tell(Writer(Request::kRelease, id));
  }
}

}  // namespace hexrun::isolation
