// A session's graph, compiled for its devices. For "auto", it is compiled for each real device, and
// the first run keeps the fastest.
#pragma once

#include "host/threads.hpp"
#include "run/failover.hpp"

namespace hexrun::core {

class DeviceChoice {
 public:
  /// `options` has no devices yet. `threads` must outlive it. Call no member within `threads`.
  DeviceChoice(std::unique_ptr<Graph> graph, const DeviceRequest& request,
               const CompileOptions& options, const Threads& threads, const Stop& stop);

  std::shared_ptr<const Failover> for_run(const Tensors& inputs, const Stop& stop) const;

  /// As `Failover`'s, for each candidate.
  void check_not_forked() const;

  /// Until a run has decided, the first candidate.
  std::shared_ptr<const Failover> so_far() const;

 private:
  void add(std::unique_ptr<Graph> graph, DeviceRequest request, CompileOptions options);
  void add_real_devices(const Graph& graph, DeviceRequest request, const CompileOptions& options);
  void hold_contest(const Tensors& inputs, const Stop& stop) const;

  const Threads& threads_;
  DiskCache cache_;
  std::string key_;  ///< Of the winner, in the cache.
  size_t entrants_ = 0;

  mutable Mutex mutex_;
  mutable std::vector<std::shared_ptr<const Failover>> candidates_;
};

}  // namespace hexrun::core
