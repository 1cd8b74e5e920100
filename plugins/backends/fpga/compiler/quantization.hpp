// The engine's numbers: signed bytes that stand for reals, and the constants that rescale sums.
#pragma once

#include <optional>
#include <span>

#include "interface.hpp"

namespace hexrun::fpga {

/// A real is (byte - zero) x scale. A model's u8 tensors are kept less 128, zero and all.
struct Quantization {
  /// The bytes that span a range, widened to hold 0.
  static Quantization spanning(float least, float greatest);

  /// The scale is NaN unless all are finite, and so then is every result.
  static Quantization measuring(std::span<const float> reals);

  /// A half goes to the even byte, and a NaN to the least.
  int8_t quantize(float real) const;
  float dequantize(int8_t byte) const { return static_cast<float>(byte - zero) * scale; }

  bool operator==(const Quantization&) const = default;

  float scale = 1;
  int32_t zero = 0;
};

/// How a layer's sums become bytes on the device.
struct Requantization {
  /// For a channel whose real result is `sum` x `scale` + `bias`, before the residual. Nothing if
  /// the engine's fields cannot hold the constants.
  std::optional<hxr::Channel> channel(double scale, double bias) const;
  std::optional<int64_t> residual_scale() const;

  Quantization output;
  Quantization residual{.scale = 0};
};

}  // namespace hexrun::fpga
