#include "proxy/worker.hpp"

#include <cmath>

namespace hexrun::isolation {
namespace {

/// A backend that heeds a cancellation has this long to say so itself.
constexpr std::chrono::milliseconds kGrace(50);

/// Ends a wait whose caller has given up.
struct GivenUp {};

void give_up_if_cancelled() {
  if (sdk::host->cancelled() != 0) {
    throw GivenUp();
  }
}

}  // namespace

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
    cause_of_end_ = cause.empty() ? own : cause;
  }
  return cause_of_end_;
}

void Worker::check_alive(const Lane& lane, bool can_abandon) {
  const std::chrono::duration<double, std::milli> limit =
      target_.timeout * lane.wait_policy.timeouts;
  if (is_lost()) {
    lose();
  }
  if (Clock::now() - lane.asked > limit) {
    lose(text("hung: it gave no answer in ", std::llround(limit.count()), " ms"));
  }
  if (!can_abandon && sdk::host->cancelled() != 0 && process_.is_stopped()) {
    lose("was stopped by a signal");
  }
}

// Only the thread that is catching up takes lanes from that list.
void Worker::finish_abandoned() {
  std::unique_lock lock(mutex_);
  while (!abandoned_.empty()) {
    const Lane& lane = abandoned_.front();
    lock.unlock();
    try {
      lane.channel.await_message([&] {
        check_alive(lane, true);
        give_up_if_cancelled();
      });
      lane.channel.receive([&] { check_alive(lane, false); });
    } catch (const std::exception&) {
      lose();
    }
    lock.lock();
    idle_.splice(idle_.end(), abandoned_, abandoned_.begin());
  }
}

void Worker::catch_up() {
  try {
    std::unique_lock turn(catching_up_, std::try_to_lock);
    while (!turn && !turn.try_lock_for(kGrace)) {
      give_up_if_cancelled();
    }
    finish_abandoned();
    std::unique_lock lock(mutex_);
    while (!postponed_.empty()) {
      const Writer request = std::move(postponed_.front());
      postponed_.pop_front();
      lock.unlock();
      Lease(*this).ask(request, kForRun);
      lock.lock();
    }
  } catch (const GivenUp&) {
    fail(HXR_ERROR_CANCELLED,
         "the work was cancelled while the worker was busy with an earlier request");
  }
}

void Worker::tell(const Writer& request) noexcept {
  const auto send = [&] {
    std::unique_lock lock(mutex_);
    if (!abandoned_.empty()) {
      postponed_.push_back(request);
      return;
    }
    lock.unlock();
    Lease(*this).ask(request, kForRun);
  };
  const hxr_status status = is_lost() ? HXR_OK : sdk::guard(send);
  if (status != HXR_OK && status != HXR_ERROR_CANCELLED) {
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

Reader Worker::Lease::ask(const Writer& request, WaitPolicy wait_policy,
                          const std::function<void()>& meanwhile, const Channel::Watch& watch) {
  Lane& lane = lane_.front();
  lane.asked = Clock::now();
  lane.wait_policy = wait_policy;
  const Channel::Watch in_transfer = [&] { worker_.check_alive(lane, false); };
  Clock::time_point last_wanted = lane.asked;
  const Channel::Watch in_wait = [&] {
    worker_.check_alive(lane, wait_policy.may_abandon);
    if (watch) {
      watch();
    }
    if (!wait_policy.may_abandon || sdk::host->cancelled() == 0) {
      last_wanted = Clock::now();
    } else if (Clock::now() - last_wanted > kGrace) {
      throw GivenUp();
    }
  };
  std::string reply;
  try {
    if (worker_.is_lost_) {
      throw Closed();
    }
    lane.channel.send(request.bytes(), in_transfer);
    if (meanwhile) {
      meanwhile();
    }
    lane.channel.await_message(in_wait);
    reply = lane.channel.receive(in_transfer);
  } catch (const GivenUp&) {
    const std::lock_guard lock(worker_.mutex_);
    worker_.abandoned_.splice(worker_.abandoned_.end(), lane_);
    fail(HXR_ERROR_CANCELLED, "the work was cancelled, and the worker has not answered");
  } catch (const std::exception&) {  // Whatever the cause, the lane is now out of step.
    worker_.lose();
  }
  return open_reply(std::move(reply));
}

}  // namespace hexrun::isolation
