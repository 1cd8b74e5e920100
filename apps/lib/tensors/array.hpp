// A tensor whose memory an application owns, and the ways to fill one.
#pragma once

#include "hexrun/tensor.hpp"

namespace hexrun {

struct Array {
  Array() = default;

  /// The elements start as zeros.
  Array(hxr_dtype type, Shape extents)
      : dtype(type), shape(std::move(extents)), bytes(count_bytes(dtype, shape)) {}

  explicit Array(const TensorView& tensor) : Array(tensor.dtype, tensor.copy_shape()) {
    std::copy_n(static_cast<const std::byte*>(tensor.data), bytes.size(), bytes.begin());
  }

  TensorView view() const { return {dtype, shape, bytes.data()}; }

  hxr_dtype dtype = HXR_NO_DTYPE;
  Shape shape;
  std::vector<std::byte> bytes;
};

constexpr bool is_float16(hxr_dtype dtype) { return dtype == HXR_F16 || dtype == HXR_BF16; }

/// The elements of a tensor of any type, the 16-bit floats included.
std::vector<double> to_doubles(const TensorView& tensor);

/// `values` has one number for each element. Integers are rounded, and clamped to their type's
/// range.
Array from_doubles(hxr_dtype dtype, Shape shape, std::span<const double> values);

Array ones(hxr_dtype dtype, Shape shape);

/// A literal is such as "2x2xf32:1,2,3,4". One value fills the whole tensor.
bool is_literal(std::string_view given);
Array parse_literal(std::string_view given);

/// Pseudo-random elements: floats from -1 to 1, and integers and booleans that are 0 or 1.
Array seeded(hxr_dtype dtype, Shape shape, uint64_t seed);

}  // namespace hexrun
