// Samples a feature map inside boxes.
#include "kernels/box.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// A box that would take more samples than this in one bin, along one axis, is no real box.
constexpr float kMaxSamples = 4096;

struct Tap {
  int64_t cell;
  float weight;
};

/// One axis of a box.
struct Span {
  float start;
  float length;
  int64_t bins;
  int64_t extent;  ///< Of the feature map.
};

/// For each bin, the cells that its samples blend. Bilinear sampling on a grid is separable.
std::vector<std::vector<Tap>> taps_of(const Span& span, int64_t sampling_ratio) {
  const float bin = span.length / static_cast<float>(span.bins);
  const float samples = sampling_ratio > 0 ? static_cast<float>(sampling_ratio) : std::ceil(bin);
  require(samples <= kMaxSamples, "a box is too large, or is not finite");
  const auto last = static_cast<float>(span.extent - 1);
  std::vector<std::vector<Tap>> bins(span.bins);
  for (int64_t i = 0; i < span.bins; ++i) {
    for (int64_t sample = 0; static_cast<float>(sample) < samples; ++sample) {
      const float at = span.start + bin * (static_cast<float>(i) +
                                           (static_cast<float>(sample) + 0.5F) / samples);
      if (at >= -1 && at <= last + 1 && span.extent > 0) {
        const float inside = std::clamp(at, 0.0F, last);
        const auto low = static_cast<int64_t>(inside);
        const float fraction = inside - static_cast<float>(low);
        bins[i].push_back({low, (1 - fraction) / samples});
        bins[i].push_back({std::min(low + 1, span.extent - 1), fraction / samples});
      }
    }
  }
  return bins;
}

Signature infer_align(const Operands& in) {
  const int64_t channels = in.expect("X", HXR_F32, Shape(4, kAny)).dims[1];
  const int64_t boxes = in.expect("ROIs", HXR_F32, {kAny, 4}).dims[0];
  return {{"Out",
           {HXR_F32,
            {boxes, channels, in.integer("pooled_height", 1), in.integer("pooled_width", 1)}}}};
}

void run_align(const Run& run) {
  const TensorView x = run.tensor("X");
  const Shape shape = infer_align(run).at("Out").shape;
  const bool is_one_image = x.dims[0] == 1 && !run.has("RoisNum") && run.lod("ROIs").empty();
  const Shape offsets = is_one_image ? Shape{0, shape[0]} : run.sequences("ROIs", "RoisNum");
  require(std::ssize(offsets) - 1 == x.dims[0], "its ROIs are of ", offsets.size() - 1,
          " images, but its X has ", x.dims[0]);
  const auto scale = static_cast<float>(run.real("spatial_scale", 1));
  const bool aligned = run.flag("aligned");
  const auto taps = [&](float from, float to, size_t axis) {
    const float length = to * scale - from * scale;
    return taps_of({from * scale - (aligned ? 0.5F : 0), aligned ? length : std::max(length, 1.0F),
                    shape[axis], x.dims[axis]},
                   run.integer("sampling_ratio", -1));
  };
  std::vector<float> out(count_elements(shape));
  const int64_t area = shape[2] * shape[3];
  for (int64_t index = 0; index < shape[0]; ++index) {
    const int64_t image = std::ranges::upper_bound(offsets, index) - offsets.begin() - 1;
    const Box box = Box::at(&run.floats("ROIs")[4 * index]);
    const auto rows = taps(box.y1, box.y2, 2);
    const auto columns = taps(box.x1, box.x2, 3);
    sdk::parallel_for(shape[1], [&](int64_t channel, size_t) {
      const float* plane =
          static_cast<const float*>(x.data) + (image * shape[1] + channel) * x.dims[2] * x.dims[3];
      float* bins = out.data() + (index * shape[1] + channel) * area;
      for (int64_t bin = 0; bin < area; ++bin) {
        float sum = 0;
        for (const Tap& row : rows[bin / shape[3]]) {
          for (const Tap& column : columns[bin % shape[3]]) {
            sum += row.weight * column.weight * plane[row.cell * x.dims[3] + column.cell];
          }
        }
        bins[bin] = sum;
      }
    });
  }
  run.emit("Out", shape, out);
}

}  // namespace

Ops region_ops() { return {kernel<infer_align, run_align>("roi_align", 0)}; }

}  // namespace hexrun::paddle
