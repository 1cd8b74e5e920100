#include "proxy/device.hpp"

namespace hexrun::isolation {

Device::Device(const hxr_target& target, const hxr_device_config& config)
    : target_(target),
      opening_(Request::kOpen, config.flags, config.name, config.num_options),
      services_(config.cache) {
  for (size_t i = 0; i < config.num_options; ++i) {
    opening_.put(config.option_keys[i], config.option_values[i]);
  }
  worker();
}

Device::~Device() {
  if (worker_) {
    sdk::guard([&] { worker_->ask(Writer(Request::kClose)); });
  }
}

// A backend that never works must not make every request wait for a worker to start and to die.
void Device::count_loss() const {
  constexpr int kFreeTries = 3;
  constexpr int kMostDoublings = 6;
  barren_workers_ = worker_ && worker_->has_finished_a_run ? 0 : barren_workers_ + 1;
  worker_.reset();
  if (barren_workers_ >= kFreeTries) {
    const int doublings = std::min(barren_workers_ - kFreeTries, kMostDoublings);
    next_start_ = Clock::now() + std::chrono::seconds(1 << doublings);
  }
}

std::shared_ptr<Worker> Device::worker() const {
  const std::lock_guard lock(mutex_);
  if (worker_ && worker_->is_lost()) {
    count_loss();
  }
  if (const Clock::time_point now = Clock::now(); now < next_start_) {
    fail(HXR_ERROR_DEVICE, "its last ", barren_workers_, " workers finished no run, so the next ",
         "starts in ", std::chrono::ceil<std::chrono::seconds>(next_start_ - now).count(), " s");
  }
  if (!worker_) {
    try {
      auto started = std::make_shared<Worker>(target_, services_);
      started->ask(opening_);
      worker_ = std::move(started);
    } catch (const Error&) {
      count_loss();
      throw;
    }
  }
  return worker_;
}

// A node that the backend cannot even be asked about is for the next device.
void Device::supports(sdk::Node node) const {
  const WrittenGraph graph = write_surroundings(node);
  const size_t place = std::ranges::find(graph.values, node.output()) - graph.values.begin();
  const Id id = new_id();
  const Services::Loan loan(services_, id,
                            [&](size_t number) { return graph.values.at(number).load(); });
  std::shared_ptr<Worker> asked;
  try {
    asked = worker();
    asked->ask(Writer(Request::kSupports, id, graph.message, place));
  } catch (const Error& error) {
    if (asked && !asked->is_lost()) {
      throw;
    }
    if (asked) {
      sdk::notice("the backend '", target_.arguments[1], "' was asked about node '", node.name(),
                  "', and ", error.what());
    }
    fail(HXR_ERROR_UNSUPPORTED, error.what());
  }
}

Remote::~Remote() {
  if (const std::shared_ptr<Worker> worker = home.lock()) {
    sdk::guard([&] { worker->ask(Writer(Request::kRelease, id)); });
  }
}

}  // namespace hexrun::isolation
