// The activations that the engine computes. Its output stage can only clamp.
#pragma once

#include <cmath>

#include "hexrun/base/operators/elementwise.hpp"

// A missing case below is an activation that this backend has not decided about.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

namespace hexrun::fpga {

constexpr bool is_clamp(base::ActivationKind kind) {
  using enum base::ActivationKind;
  switch (kind) {
    case kRelu:
    case kClamp:
      return true;
    // The engine has no lookup table and no second multiplier, so these go to the next device.
    case kLeakyRelu:
    case kSigmoid:
    case kHardSigmoid:
    case kSilu:
    case kHardSwish:
    case kTanh:
    case kGelu:
    case kGeluTanh:
      break;
  }
  return false;
}

/// The default clamps nothing.
struct Clamp {
  /// The activation must be one for which `is_clamp` holds.
  static Clamp of(const base::Activation& activation) {
    const base::ClampBounds bounds = activation.clamp_bounds().value();
    const auto upper = static_cast<float>(bounds.max);
    return {std::min(static_cast<float>(bounds.min), upper), upper};
  }

  bool operator==(const Clamp&) const = default;

  float min = -INFINITY;
  float max = INFINITY;
};

}  // namespace hexrun::fpga

#pragma GCC diagnostic pop
