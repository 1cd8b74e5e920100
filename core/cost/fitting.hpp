// Makes a cost model from observations.
//
// A node's time is that of the kernel that ran it, or its backend's estimate. A device need give
// neither, so what its partitions take beyond such known times is fitted as
//
//     latency + per_byte × border bytes + Σ over the other nodes (per_mac × MACs + per_touch ×
//     bytes)
//
// by non-negative least squares of the relative errors.
#pragma once

#include "cost/cost_model.hpp"
#include "cost/observation.hpp"

namespace hexrun::core {

/// They are of one model at one set of shapes. Where they differ on a node's time, the first holds.
CostModel fit_cost_model(std::span<const Observation> observations);

/// Where the observation has each of the model's vertices.
Mapping mapping_of(const Observation& observation, const CostModel& model);

}  // namespace hexrun::core
