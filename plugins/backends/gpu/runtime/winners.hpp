// The candidates that tuning has found fastest on a device. Each is an entry of the disk cache, so
// that those of a package and those of this machine add up.
#pragma once

#include <mutex>

#include "gpu/plan/plan.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::gpu {

/// Any thread may use this.
class Winners {
 public:
  /// The name of a candidate for each `Choice::key`.
  using Names = std::map<std::string, std::string>;

  /// `prefix` holds everything besides a choice's own key that its winner depends on.
  Winners(sdk::Cache cache, std::string prefix) : cache_(cache), prefix_(std::move(prefix)) {}

  /// Returns the index of the winner, or 0 if the choice has none among its candidates.
  size_t choose(const Choice& choice) const;

  void store(const Names& more);

 private:
  const sdk::Cache cache_;
  const std::string prefix_;
  mutable std::mutex mutex_;
  mutable Names names_;  ///< Of the choices so far, so that the disk is asked once for each.
};

}  // namespace hexrun::gpu
