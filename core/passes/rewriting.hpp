// Applies the op sets' pattern rewrites, such as folding a batch norm into its convolution, and
// their quantisers. The patterns themselves are in the op sets.
#pragma once

#include "passes/legalizer.hpp"
#include "passes/pins.hpp"

namespace hexrun::core {

/// From calibration: the least and the greatest element of some tensors, by their names.
using Ranges = std::map<std::string, std::array<double, 2>>;

/// Sweeps the graph with the rewrites until a sweep changes nothing.
void rewrite_to_fixed_point(Legalizer& legalizer, const Pins& pins);

/// Folds what `Legalizer::postpones_late_folds` has kept back. Returns whether there was any.
bool fold_late_constants(Legalizer& legalizer);

/// Sweeps the graph once with the quantisers. Returns whether any changed a node.
bool quantize_to_int8(Legalizer& legalizer, const Pins& pins, const Ranges& ranges);

}  // namespace hexrun::core
