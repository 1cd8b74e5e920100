// Searches for the mapping that the cost model predicts to be fastest.
//
// It is simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983). A step moves a stretch of the
// graph's order or a connected region to one device, since one node alone seldom pays for a launch.
// It is kept with the probability (old time / new time)^(1/T), and T falls to nearly 0.
#pragma once

#include "cost/cost_model.hpp"

namespace hexrun::core {

/// The result is no slower than any of `starts`, and is the same on every call. The effort is
/// bounded, at some tenths of a second.
Mapping search_mapping(const CostModel& model, const std::vector<Mapping>& starts);

/// `first` and what it reaches, along edges in either direction, through vertices that `belongs`
/// accepts. The nearest come first.
std::vector<uint32_t> region_around(const std::vector<std::vector<uint32_t>>& neighbours,
                                    std::vector<uint32_t> first, size_t most,
                                    const std::function<bool(uint32_t)>& belongs);

std::vector<std::vector<uint32_t>> neighbours_in(const WorkGraph& graph);

}  // namespace hexrun::core
