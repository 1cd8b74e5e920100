// The geometry of RoIAlign, from He and others, "Mask R-CNN" (2017).
//
// Each box is cut into equal bins, and each bin is the mean of a regular grid of S × S bilinear
// samples of the feature map. Along one axis, sample s of bin b lies at
//
//   start + (b + (s + 0.5) / S) × length / bins
//
// where S is `sampling_ratio`, or else ceil(length / bins). Bilinear sampling on a grid is
// separable, so the indices and weights are computed once for each axis of a box, and serve every
// channel.
#pragma once

#include <cmath>

#include "common/decimal.hpp"
#include "common/table.hpp"
#include "hexrun/base/operators/layers.hpp"

namespace hexrun::base {

/// This limits the samples in one bin along one axis. A real box never needs more.
inline constexpr float kMaxRoiSamples = 4096;

struct BilinearTap {
  int64_t index;
  float weight;
};

/// One axis of a box.
struct RoiAxis {
  float start;
  float length;
  int64_t bins;
  int64_t extent;  ///< Of the feature map.
};

/// For each bin along one axis, the input indices and weights of its samples.
struct RoiTaps {
  RoiTaps(const RoiAxis& span, int64_t sampling_ratio) : bins(span.bins) {
    const float bin = span.length / static_cast<float>(span.bins);
    samples = sampling_ratio > 0 ? static_cast<float>(sampling_ratio) : std::ceil(bin);
    require(samples <= kMaxRoiSamples, "a box may take at most ", Decimal{kMaxRoiSamples},
            " samples in a bin along one axis, but takes ", Decimal{samples},
            "; check that its corners are finite and in pixels");
    const auto last = static_cast<float>(span.extent - 1);
    for (int64_t i = 0; i < span.bins && span.extent > 0; ++i) {
      sdk::stop_if_cancelled();
      for (int64_t sample = 0; static_cast<float>(sample) < samples; ++sample) {
        const float at = span.start + bin * (static_cast<float>(i) +
                                             (static_cast<float>(sample) + 0.5F) / samples);
        if (at >= -1 && at <= last + 1) {
          const float inside = std::clamp(at, 0.0F, last);
          const int64_t low = std::min(static_cast<int64_t>(inside), span.extent - 1);
          const float fraction = inside - static_cast<float>(low);
          bins[i].push_back({low, 1 - fraction});
          bins[i].push_back({std::min(low + 1, span.extent - 1), fraction});
        }
      }
    }
  }

  Table<Table<BilinearTap>> bins;
  float samples;  ///< In each bin. One that lies outside the map is 0, and has no taps.
};

/// The taps of one box, which is x1, y1, x2 and y2.
struct RoiGrid {
  RoiGrid(const RoiAlign& op, const float* corners, Dims images, int64_t box, int64_t image)
      : rows(along(op, corners[1], corners[3], op.sizes()[0], images[2])),
        columns(along(op, corners[0], corners[2], op.sizes()[1], images[3])) {
    require(image >= 0 && image < images[0], "box ", box, " belongs to image ", image,
            ", but the batch has ", images[0], " images");
  }

  /// What a bin's sum is divided by.
  float samples() const { return std::max(rows.samples, 1.0F) * std::max(columns.samples, 1.0F); }

  RoiTaps rows;
  RoiTaps columns;

 private:
  static RoiTaps along(const RoiAlign& op, float from, float to, int64_t bins, int64_t extent) {
    const auto scale = static_cast<float>(op.scale());
    const float length = to * scale - from * scale;
    const RoiAxis axis = op.aligned() ? RoiAxis{from * scale - 0.5F, length, bins, extent}
                                      : RoiAxis{from * scale, std::max(length, 1.0F), bins, extent};
    return {axis, op.sampling_ratio()};
  }
};

}  // namespace hexrun::base
