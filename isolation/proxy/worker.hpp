// The proxy's end of one worker: its lanes, and the thread that serves it.
#pragma once

#include <list>
#include <thread>

#include "proxy/process.hpp"
#include "proxy/services.hpp"
#include "wire/shared_memory.hpp"

namespace hexrun::isolation {

/// A copy of `hxr_target`, with the session's count of threads.
struct Target {
  explicit Target(const hxr_target& target);

  std::string backend;
  std::vector<std::string> arguments;
  std::chrono::duration<double> timeout;
};

/// Any thread may use it. Once it is lost, every request fails with HXR_ERROR_DEVICE.
class Worker {
  struct Lane {
    Channel channel;
    SharedMemory memory;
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

    /// A wait of more than `timeouts` times the target's loses the worker. `meanwhile` is called
    /// once the request has gone, and `watch` every few milliseconds after that. Neither may throw.
    Reader ask(const Writer& request, int timeouts, const std::function<void()>& meanwhile = {},
               const Channel::Watch& watch = {});

   private:
    Worker& worker_;
    std::list<Lane> lane_;  ///< One, which moves to and from the idle ones without allocating.
  };

  /// `services` must outlive it.
  Worker(const Target& target, Services& services);
  ~Worker() { service_channel_.shut_down(); }

  /// For what loads a model. That may compile kernels, so it is given ten times as long as a run.
  Reader ask(const Writer& request) { return Lease(*this).ask(request, 10); }

  /// For what releases something, which has nobody to report a failure to but the user.
  void tell(const Writer& request) noexcept;

  bool is_lost() const { return is_lost_ || process_.has_ended(); }

  /// Ends it, and says why. With no cause, that is how the process had ended. The first one stays.
  std::string end(const std::string& cause = "");

  [[noreturn]] void lose(const std::string& cause = "") {
    fail(HXR_ERROR_DEVICE, "its worker ", end(cause));
  }

 private:
  const Target target_;
  Channel control_;
  Process process_;
  Channel service_channel_;
  std::jthread service_thread_;

  std::mutex mutex_;
  std::list<Lane> idle_;
  std::string fate_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace hexrun::isolation
