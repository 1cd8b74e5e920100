// Which elements the `base` operator `pad` repeats, for its definition and for backends.
#pragma once

#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kWrap };

inline PadMode pad_mode_of(sdk::Node node) {
  return node.choice<PadMode>("mode", {"constant", "edge", "reflect", "wrap"});
}

/// A negative pad crops, and does so before anything is repeated.
struct PadAxis {
  PadAxis(int64_t extent, int64_t leading, int64_t trailing) {
    require(std::min(leading, trailing) >= -kMaxElements &&
                std::max(leading, trailing) <= kMaxElements && extent + leading + trailing >= 0,
            "the operator cannot pad ", extent, " by ", leading, " and ", trailing);
    output = extent + leading + trailing;
    first = std::clamp<int64_t>(-leading, 0, extent);
    kept = std::max<int64_t>(extent - first + std::min<int64_t>(trailing, 0), 0);
    before = std::clamp<int64_t>(leading, 0, output);
  }

  /// Which of the kept elements an output repeats, or -1 for the constant.
  int64_t source(PadMode mode, int64_t position) const {
    const int64_t index = position - before;
    if (index >= 0 && index < kept) {
      return index;
    }
    if (mode == PadMode::kConstant) {
      return -1;
    }
    if (mode == PadMode::kEdge) {
      return std::clamp<int64_t>(index, 0, kept - 1);
    }
    const int64_t period = mode == PadMode::kWrap ? kept : std::max<int64_t>(2 * kept - 2, 1);
    const int64_t phase = (index % period + period) % period;
    return phase < kept ? phase : period - phase;
  }

  int64_t output = 0;
  int64_t first = 0;  ///< Of the input's elements that are kept.
  int64_t kept = 0;
  int64_t before = 0;  ///< Where those start in the output.
};

}  // namespace hexrun::base
