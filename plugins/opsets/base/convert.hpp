// Type conversion that is defined for every value, for the reference kernels.
#pragma once

#include <functional>

#include "common/arithmetic.hpp"

namespace hexrun::base {

/// Cuts two tensors of one size into chunks, and calls `kernel(from, to)` with flat views of each.
/// Throws if the run is cancelled.
void map_chunks(const TensorView& from, const TensorView& to,
                const std::function<void(const TensorView&, const TensorView&)>& kernel);

/// Casts each element of `from` into `to`. The tensors have one size, and any types.
void convert_elements(const TensorView& from, const TensorView& to);

}  // namespace hexrun::base
