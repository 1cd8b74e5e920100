// Integer arithmetic and type conversion that are defined for every value, for the reference
// kernels.
#pragma once

#include <functional>

#include "hexrun/tensor.hpp"

namespace hexrun::base {

/// Converts an integer to uint64, whose sums and products wrap, where those of a signed or a
/// promoted integer would be undefined. A float is returned as it is. The caller casts the result
/// back.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

/// Cuts two tensors of one size into chunks, and calls `kernel(from, to)` with flat views of each.
/// Throws if the run is cancelled.
void map_chunks(const TensorView& from, const TensorView& to,
                const std::function<void(const TensorView&, const TensorView&)>& kernel);

/// Casts each element of `from` into `to`. The tensors have one size, and any types.
void convert_elements(const TensorView& from, const TensorView& to);

}  // namespace hexrun::base
