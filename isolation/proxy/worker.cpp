#include "proxy/worker.hpp"

#include <cmath>

namespace hexrun::isolation {

Target::Target(const hxr_target& target)
    : backend(target.backend),
      arguments{kVersion, text(sdk::host->num_workers()), target.backend},
      timeout(static_cast<double>(target.timeout_ms) / 1000) {
  arguments.insert(arguments.end(), target.files, target.files + target.num_files);
}

Worker::Worker(const Target& target, Services& services)
    : target_(target), process_(target.arguments, control_.connect()) {
  try {
    control_.send_descriptor(service_channel_.connect());
  } catch (const Closed&) {
    lose();
  }
  service_thread_ = std::jthread([this, &services] { services.serve(service_channel_); });
}

std::string Worker::end(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (!is_lost_.exchange(true)) {
    const std::string own = process_.end();
    fate_ = cause.empty() ? own : cause;
  }
  return fate_;
}

void Worker::tell(const Writer& request) noexcept {
  if (!is_lost() && sdk::guard([&] { Lease(*this).ask(request, 1); }) != HXR_OK) {
    sdk::notice("the backend '", target_.backend,
                "' could not let go of its work: ", sdk::host->last_error());
  }
}

Worker::Lease::Lease(Worker& worker) : worker_(worker) {
  try {
    const std::lock_guard lock(worker.mutex_);
    if (!worker.idle_.empty()) {
      lane_.splice(lane_.end(), worker.idle_, worker.idle_.begin());
      return;
    }
    Lane& lane = lane_.emplace_back();
    worker.control_.send_descriptor(lane.channel.connect());
    worker.control_.send_descriptor(lane.memory.file());
  } catch (const Closed&) {
    worker.lose();
  }
}

Worker::Lease::~Lease() {
  const std::lock_guard lock(worker_.mutex_);
  worker_.idle_.splice(worker_.idle_.begin(), lane_);
}

Reader Worker::Lease::ask(const Writer& request, int timeouts,
                          const std::function<void()>& meanwhile, const Channel::Watch& watch) {
  const auto start = std::chrono::steady_clock::now();
  const std::chrono::duration<double, std::milli> patience = worker_.target_.timeout * timeouts;
  const Channel::Watch with_deadline = [&] {
    if (worker_.is_lost()) {
      worker_.lose();
    }
    if (std::chrono::steady_clock::now() - start > patience) {
      worker_.lose(text("hung: it gave no answer in ", std::llround(patience.count()), " ms"));
    }
    if (watch) {
      watch();
    }
  };
  std::string reply;
  try {
    if (worker_.is_lost_) {
      throw Closed();
    }
    lane_.front().channel.send(request.bytes(), with_deadline);
    if (meanwhile) {
      meanwhile();
    }
    reply = lane_.front().channel.receive(with_deadline);
  } catch (const std::exception&) {  // Whatever the cause, the lane is now out of step.
    worker_.lose();
  }
  return open_reply(std::move(reply));
}

}  // namespace hexrun::isolation
