// The proxy's end of one worker: its lanes, and the thread that serves it.
//
// A run that is cancelled, or has passed its deadline, does not wait for a backend that ignores
// that: it abandons its request. Later requests may be about the same objects, so they wait for the
// abandoned one's reply. If that never comes, the worker has hung, and is replaced.
#pragma once

#include <deque>
#include <list>
#include <thread>

#include "proxy/process.hpp"
#include "proxy/services.hpp"
#include "proxy/wire/shared_memory.hpp"

namespace hexrun::isolation {

/// A copy of `hxr_target`, with the session's count of threads.
struct Target {
  explicit Target(const hxr_target& target);

  std::string backend;
  std::vector<std::string> arguments;
  std::chrono::duration<double> timeout;
};

/// How to wait for a reply.
struct WaitPolicy {
  int timeouts;  ///< A wait of more than this many times the target's loses the worker.
  bool may_abandon;
};

inline constexpr WaitPolicy kForRun{1, true};

/// These may compile kernels. Opening and compiling are not abandoned, or a session whose deadline
/// is shorter than they are would never get a new worker.
inline constexpr WaitPolicy kForPlan{10, true};
inline constexpr WaitPolicy kForLoad{10, false};

/// Any thread may use it. Once it is lost, every request fails with HXR_ERROR_DEVICE.
class Worker {
  using Clock = std::chrono::steady_clock;

  struct Lane {
    Channel channel;
    SharedMemory memory;
    Clock::time_point asked;  ///< When its last request was sent.
    WaitPolicy wait_policy;
  };

 public:
  /// The use of a lane, for one thread.
  class Lease {
   public:
    explicit Lease(Worker& worker);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    SharedMemory& memory() { return lane_.front().memory; }

    /// `meanwhile` is called once the request has gone, and `watch` every few milliseconds after
    /// that. Neither may throw. An abandoned request throws HXR_ERROR_CANCELLED.
    Reader ask(const Writer& request, WaitPolicy wait_policy,
               const std::function<void()>& meanwhile = {}, const Channel::Watch& watch = {});

   private:
    Worker& worker_;
    std::list<Lane> lane_;  ///< One, which moves to and from the worker's lists without allocating.
  };

  /// `services` must outlive it.
  Worker(const Target& target, Services& services);
  ~Worker() { service_channel_.shut_down(); }

  Reader ask(const Writer& request, WaitPolicy wait_policy = kForLoad) {
    catch_up();
    return Lease(*this).ask(request, wait_policy);
  }

  /// Waits for the abandoned requests, and then sends what was told meanwhile. Call it before
  /// taking a lease.
  void catch_up();

  /// For what releases something, which has nobody to report a failure to but the user.
  void tell(const Writer& request) noexcept;

  bool is_lost() const { return is_lost_ || process_.has_ended(); }

  /// Ends it, and says why. With no cause, that is how the process had ended. The first one stays.
  std::string end(const std::string& cause = "");

  [[noreturn]] void lose(const std::string& cause = "") {
    fail(HXR_ERROR_DEVICE, "the worker ", end(cause));
  }

 private:
  /// Loses the worker if it has ended or hung, or if it is stopped while a caller gives up.
  void check_alive(const Lane& lane, bool can_abandon);
  void finish_abandoned();

  const Target target_;
  Channel control_;
  Process process_;
  Channel service_channel_;
  std::jthread service_thread_;

  std::timed_mutex catching_up_;
  std::mutex mutex_;
  std::list<Lane> idle_;
  std::list<Lane> abandoned_;
  std::deque<Writer> postponed_;
  std::string cause_of_end_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace hexrun::isolation
