// A graph, compiled for a list of devices. If one of those restarts in the middle of a request, the
// whole request is run again on a standby: the same graph, compiled without that device.
#pragma once

#include <atomic>

#include "run/executable.hpp"

namespace hexrun::core {

/// Make it and run it within the session's threads.
class Failover {
 public:
  Failover(std::unique_ptr<Graph> graph, CompileOptions options);

  const Executable& first_choice() const { return executable_; }
  const std::string& first_device() const { return options_.devices.front().info.name; }

  /// Throws if one of its devices has a driver that a fork has left behind.
  void check_not_forked() const;

  /// How many requests have gone to a standby.
  size_t count() const { return count_; }

  Tensors run(const Tensors& inputs, const RunContext& context) const;

 private:
  const Failover& standby_for(const DeviceLost& lost) const;

  CompileOptions options_;
  std::unique_ptr<const Graph> source_;  ///< Kept only if a device may restart.
  HeldElements constants_;               ///< The source's.
  Executable executable_;
  Origin origin_;

  mutable std::atomic<size_t> count_ = 0;
  mutable Mutex mutex_;
  mutable std::map<std::string, std::unique_ptr<const Failover>> standbys_;  ///< By what they lack.
};

}  // namespace hexrun::core
