// The copies of a graph that take the requests which a device has dropped. Each is compiled when it
// is first needed.
#pragma once

#include "runners/device_runner.hpp"

namespace hexrun::core {

/// By a device's name, the names of the nodes that must keep off it. With none, every node must.
using Drops = std::map<std::string, std::set<std::string>>;

/// The device that takes over from `name`, or null if none may.
const Device* successor(const CompileOptions& options, const Drops& drops, const std::string& name);

/// A standby is another copy of the weights. So all requests that the same devices drop share one,
/// which moves every node that any of them has needed to move.
class Standbys {
 public:
  Standbys(const Graph& graph, const CompileOptions& options);

  /// Each device of `drops` must have a successor. The nodes that move lose their pins.
  std::shared_ptr<const DeviceRunner> get(const Drops& drops, const CompileOptions& options,
                                          const CancellationToken& cancellation);

  /// Frees those that no request is using, and the others when their requests end.
  void clear();

 private:
  struct Standby {
    Drops drops;
    std::shared_ptr<const DeviceRunner> runner;
  };

  std::unique_ptr<const Graph> source_;

  /// The source's, so that a lost device's standby needs no file. A refusal is too rare to be worth
  /// that memory, so for it the weights stay in their mapped file.
  HeldElements constants_;

  ForkSafeMutex mutex_;

  /// By the devices of their drops, and whether each is left out altogether.
  std::map<std::map<std::string, bool>, Standby> standbys_;
};

}  // namespace hexrun::core
