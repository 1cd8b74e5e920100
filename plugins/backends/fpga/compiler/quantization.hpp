// The engine's numbers: int8 tensors with a scale and a zero point, and the fixed-point constants
// that requantise a layer's int32 sums to int8.
//
// The scheme is that of Jacob et al., "Quantization and Training of Neural Networks for Efficient
// Integer-Arithmetic-Only Inference", CVPR 2018. With 12 bits of fraction, the engine computes
//
//   y = (((sum + bias) * multiplier >> shift) + residual * residual_scale + offset) >> 12
//
// and clamps it. `bias` is the zero-point compensation. `offset` holds the layer's real bias and
// the zero points of the output and the residual. `rtl/hxr.sv` specifies the fields.
#pragma once

#include <optional>
#include <span>

#include "hexrun/sdk/quantization.hpp"
#include "interface.hpp"

namespace hexrun::fpga {

using sdk::Quantization;

/// Returns the int8 quantisation whose 256 values span the range, once that is widened to hold 0.
Quantization quantization_for_range(float min, float max);

/// Dynamic quantisation: the same, for the range of the values. The scale is NaN unless they are
/// all finite, and every result of the layer is then NaN too.
Quantization measure_quantization(std::span<const float> values);

/// How a layer's int32 sums become int8 on the device.
struct Requantization {
  /// Returns the constants of a channel whose real result, before the residual, is
  /// sum * scale + bias. Returns nothing if the engine's fields cannot hold them.
  std::optional<hxr::Channel> channel(double scale, double bias) const;

  /// Returns nothing if the residual's scale is too large beside the output's.
  std::optional<int64_t> residual_scale() const;

  Quantization output;
  Quantization residual{.scale = 0};
};

}  // namespace hexrun::fpga
