// What `explain` predicts of a compiled model.
#pragma once

#include <iosfwd>

#include "cost/observation.hpp"

namespace hexrun::core {

/// Times are in seconds, and are all 0 if the model has not been timed.
struct Forecast {
  struct PartitionCost {
    double seconds;
    double copying;  ///< The part of that which its border's bytes take.
  };

  /// What a device would save if it took an operator's nodes, which it now declines.
  struct Gain {
    std::string device;
    std::string op;
    size_t nodes;
    int64_t partitions;
    double seconds;
  };

  double seconds = 0;
  double on_cpu_alone = 0;  ///< 0 unless that has been timed too.
  std::vector<PartitionCost> partitions;
  std::vector<Gain> gains;  ///< The few greatest, in order.
};

/// The forecast for `observations[chosen]`. The others improve the cost model.
Forecast forecast_for(std::span<const Observation> observations, size_t chosen);

/// For the disk cache.
std::ostream& operator<<(std::ostream& out, const Forecast& forecast);
std::istream& operator>>(std::istream& in, Forecast& forecast);

/// Such as "4.61 ms".
std::string time_text(double seconds);

}  // namespace hexrun::core
