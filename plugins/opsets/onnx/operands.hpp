// What the families' lowerings share.
#pragma once

#include "families.hpp"

namespace hexrun::onnx {

/// Adds nothing if `value` has that type already.
Value cast(Builder builder, Value value, hxr_dtype dtype);

/// 0, 1, ... up to `end`, from `begin`.
Shape range_of_axes(int64_t begin, int64_t end);

Shape normalize_axes(Shape axes, int64_t rank);

/// The axes, which ONNX's older versions give as an attribute and its newer ones as input `index`.
/// That input must be among the row's `constant_inputs`.
std::optional<Shape> given_axes(Node node, size_t index);

Value slice(Builder builder, Value x, int64_t axis, int64_t start, int64_t end);

}  // namespace hexrun::onnx
