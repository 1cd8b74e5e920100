// `roi_align`: RoIAlign, from He and others, "Mask R-CNN" (2017).
//
// Each box is cut into equal bins, and each bin is the mean of a regular grid of S × S bilinear
// samples of the feature map. Along one axis, sample s of bin b lies at
//
//   start + (b + (s + 0.5) / S) × length / bins
//
// where S is `sampling_ratio`, or else ceil(length / bins). Bilinear sampling on a grid is
// separable, so the indices and weights are computed once for each axis of a box, and serve every
// channel.
#include <cmath>

#include "checks.hpp"
#include "convert.hpp"

namespace hexrun::base {
namespace {

/// This limits the samples in one bin along one axis. A real box never needs more.
constexpr float kMaxSamples = 4096;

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
    require(samples <= kMaxSamples, "a box may take at most ", Decimal{kMaxSamples},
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

/// Pools one channel of one box. With `Largest`, a bin's result is its largest weighted input, as
/// ONNX defines it.
template <bool Largest, class T>
void pool_plane(const T* plane, int64_t width, const RoiTaps& rows, const RoiTaps& columns,
                T* out) {
  Pacer pacer;
  const float count = std::max(rows.samples, 1.0F) * std::max(columns.samples, 1.0F);
  for (const Table<BilinearTap>& down : rows.bins) {
    for (const Table<BilinearTap>& across : columns.bins) {
      pacer.stop_if_cancelled_before(1 + std::ssize(down) * std::ssize(across));
      const bool is_whole = static_cast<float>(down.size() * across.size()) == 4 * count;
      double total = Largest && is_whole ? -INFINITY : 0;
      for (const BilinearTap& row : down) {
        for (const BilinearTap& column : across) {
          const double term = row.weight * column.weight * plane[row.index * width + column.index];
          total = Largest ? std::max(total, term) : total + term;
        }
      }
      *out++ = static_cast<T>(Largest ? total : total / count);
    }
  }
}

Types infer_roi_align(Node node, Inputs inputs) {
  const RoiAlign op(node);
  const TensorView x = inputs[op.x()];
  const Dims sizes = op.sizes();
  require_kind(x, Kind::kFloat);
  require_kind(inputs[op.boxes()], Kind::kFloat);
  require_indices(inputs[op.images()]);
  require(x.rank == 4 && inputs[op.boxes()].rank == 2 && may_equal(inputs[op.boxes()].dims[1], 4) &&
              inputs[op.images()].rank == 1 &&
              may_equal(inputs[op.boxes()].dims[0], inputs[op.images()].dims[0]),
          "the inputs must be [batch, channels, height, width], [boxes, 4] and an image index for "
          "each box, but are ",
          x, ", ", inputs[op.boxes()], " and ", inputs[op.images()]);
  require(sizes.size() == 2 && std::ranges::min(sizes) > 0,
          "the output size must be a positive height and width, but is ", sizes);
  return {{x.dtype, {inputs[op.boxes()].dims[0], x.dims[1], sizes[0], sizes[1]}}};
}

void run_roi_align(Node node, Call call) {
  const RoiAlign op(node);
  const TensorView x = call.input(op.x());
  const Dims shape = call.output().shape();
  Table<float> corners = filled<float>(call.input(op.boxes()).size());
  convert_elements(call.input(op.boxes()),
                   {HXR_F32, call.input(op.boxes()).shape(), corners.data()});
  const Indices images(call.input(op.images()));
  const auto scale = static_cast<float>(op.scale());
  const bool aligned = op.aligned();
  const auto taps = [&](float from, float to, size_t axis) {
    const float length = to * scale - from * scale;
    return RoiTaps({from * scale - (aligned ? 0.5F : 0), aligned ? length : std::max(length, 1.0F),
                    shape[axis], x.dims[axis]},
                   op.sampling_ratio());
  };
  for (int64_t box = 0; box < shape[0]; ++box) {
    sdk::stop_if_cancelled();
    require(images[box] >= 0 && images[box] < x.dims[0], "box ", box, " belongs to image ",
            images[box], ", but the batch has ", x.dims[0], " images");
    const RoiTaps rows = taps(corners[4 * box + 1], corners[4 * box + 3], 2);
    const RoiTaps columns = taps(corners[4 * box], corners[4 * box + 2], 3);
    dispatch<Kind::kFloat>(x.dtype, [&]<class T>(T) {
      const auto pool = op.largest() ? pool_plane<true, T> : pool_plane<false, T>;
      const T* planes = x.elements<const T>().data();
      T* out = call.output().elements<T>().data();
      sdk::parallel_for(shape[1], [&](int64_t channel, size_t) {
        pool(planes + (images[box] * shape[1] + channel) * x.dims[2] * x.dims[3], x.dims[3], rows,
             columns, out + (box * shape[1] + channel) * shape[2] * shape[3]);
      });
    });
  }
}

}  // namespace

Ops roi_align_ops() {
  return {{.name = op_name(OpKind::kRoiAlign),
           .inputs = 3,
           .attributes = "sizes scale sampling_ratio aligned largest",
           .infer = infer_roi_align,
           .run = run_roi_align}};
}

}  // namespace hexrun::base
