// A graph as text, a line for each input, node and output:
//
//   %2: f32[1,8] = base.matmul(%0, constant f32[4,8])  # dense_1
#pragma once

#include "ir/graph.hpp"

namespace hexrun::core {

std::vector<std::string> listing_of(const Graph& graph);

}  // namespace hexrun::core
