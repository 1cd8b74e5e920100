// What the families' lowerings share.
#pragma once

#include "families.hpp"
#include "hexrun/base/lowering.hpp"

namespace hexrun::onnx {

using base::cast;
using base::normalize_axes;
using base::range_of_axes;
using base::slice;

/// The axes, which ONNX's older versions give as an attribute and its newer ones as input `index`.
/// That input must be among the row's `constant_inputs`.
std::optional<Shape> given_axes(Node node, size_t index);

}  // namespace hexrun::onnx
