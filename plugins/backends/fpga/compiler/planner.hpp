// Decides, for one set of shapes, which results stay int8 on the device and which the host
// dequantises.
#pragma once

#include <map>

#include "fpga/plan.hpp"
#include "hexrun/sdk/backend.hpp"

namespace hexrun::fpga {

/// The bytes of the constants that a run reads, by value id. Weights and constant scales are not
/// among them, since compiling has used those up.
using Constants = std::map<size_t, std::vector<int8_t>>;

Constants constants_of(std::span<const Layer> layers);

Plan make_plan(const sdk::Graph& graph, std::span<const Layer> layers, const Constants& constants,
               sdk::Shapes shapes);

}  // namespace hexrun::fpga
