// `sample` and `roi_align`, which interpolate images at places that come from data. Each finds the
// taps of some points once, and they then serve every channel.
#include <cmath>

#include "common/arithmetic.hpp"
#include "common/roi_taps.hpp"
#include "cpu/plan/operator_table.hpp"
#include "cpu/runtime/cancellation.hpp"
#include "cpu/runtime/image.hpp"
#include "cpu/sampling/tap_list.hpp"

namespace hexrun::cpu {
namespace {

using Sample = base::Sample;

/// The taps of one point along one axis, less those on padding. An offset counts elements.
struct AxisTaps {
  std::span<const WeightedTap> used() const { return {taps.data(), count}; }

  std::array<WeightedTap, 4> taps;
  size_t count = 0;
};

/// Computes what the lowering of `sample` does, for one axis of an image.
class SampledAxis {
 public:
  SampledAxis(const Sample& op, int64_t extent, int64_t stride)
      : filter_(op.filter()),
        outside_(op.outside()),
        last_(static_cast<float>(extent - 1)),
        last_index_(extent - 1),
        stride_(stride),
        first_mirror_(op.align_corners() ? 0 : -0.5F),
        mirror_gap_(op.align_corners() ? std::max(last_, 1.0F) : last_ + 1) {}

  AxisTaps taps_at(float place) const {
    constexpr float kFarthest = 0x1p60F;  // So that an infinite place has a fraction too.
    place = std::clamp(place, -kFarthest, kFarthest);
    AxisTaps found;
    if (filter_ == Sample::Filter::kNearest || filter_ == Sample::Filter::kNearestAway) {
      const float inside = reflected(place);
      add(filter_ == Sample::Filter::kNearest ? std::nearbyint(inside) : std::round(inside),
          place * 0 + 1, found);
      return found;
    }
    const float whole = std::floor(place);
    const float fraction = place - whole;
    if (filter_ == Sample::Filter::kLinear) {
      add(whole, 1 - fraction, found);
      add(whole + 1, fraction, found);
      return found;
    }
    for (const float step : {-1.0F, 0.0F, 1.0F, 2.0F}) {
      add(whole + step, cubic_weight(std::abs(fraction - step)), found);
    }
    return found;
  }

 private:
  /// Keys's cubic convolution kernel (1981), with the coefficient that PyTorch and ONNX use.
  static float cubic_weight(float distance) {
    constexpr float kA = -0.75F;
    return distance <= 1 ? (distance * (kA + 2) - (kA + 3)) * distance * distance + 1
                         : (((distance - 5) * distance + 8) * distance - 4) * kA;
  }

  float reflected(float place) const {
    if (outside_ != Sample::Outside::kReflection || (place >= 0 && place <= last_)) {
      return place;
    }
    return mirror_gap_ -
           std::abs(base::modulo(place - first_mirror_, 2 * mirror_gap_) - mirror_gap_) +
           first_mirror_;
  }

  void add(float cell, float weight, AxisTaps& found) const {
    if (!(cell >= 0 && cell <= last_)) {
      if (outside_ == Sample::Outside::kZeros) {
        return;
      }
      cell = std::max(0.0F, std::min(reflected(cell), last_));
    }
    found.taps[found.count++] = {std::min(static_cast<int64_t>(cell), last_index_) * stride_,
                                 weight};
  }

  Sample::Filter filter_;
  Sample::Outside outside_;
  float last_;
  int64_t last_index_;  ///< A float may have rounded it up.
  int64_t stride_;
  float first_mirror_;
  float mirror_gap_;
};

/// Adds the outer product of the axes' taps.
inline void add_products(std::span<const AxisTaps> axes, WeightedTap outer, TapList& list) {
  for (const WeightedTap& tap : axes[0].used()) {
    const WeightedTap both{outer.offset + tap.offset, outer.weight * tap.weight};
    if (axes.size() == 1) {
      list.add(both.offset, both.weight);
    } else {
      add_products(axes.subspan(1), both, list);
    }
  }
}

void plan_sample(Planner& planner, const Sample& op) {
  constexpr int64_t kTaskPoints = 256;
  const View images = planner.contiguous(op.x(), channels_last(op.x().rank()));
  std::vector<SampledAxis> axes;
  std::vector<View> views;
  for (size_t axis = 2; axis < images.shape.size(); ++axis) {
    require(images.shape[axis] > 0 || op.outside() == Sample::Outside::kZeros,
            "an empty image has no border to sample, but the images are ", Dims(images.shape));
    axes.emplace_back(op, images.shape[axis], images.strides[axis]);
    views.push_back(planner.dense(op.places(axis - 2)));
  }
  const View output = planner.produce_dense(op.output());
  views.insert(views.end(), {images, output});
  const auto work = [=, blend = planner.kernels().sampling->blend](const Frame& frame) {
    const int64_t points = output.shape[1];
    const int64_t channels = output.shape[2];
    parallel_for_ranges(output.shape[0] * points, kTaskPoints, [&](Range part, size_t) {
      TapList list;
      list.reserve(part.size(), part.size() << axes.size());
      std::array<AxisTaps, HXR_MAX_RANK> along;
      for (int64_t point = part.begin; point < part.end; ++point) {
        for (size_t axis = 0; axis < axes.size(); ++axis) {
          along[axis] = axes[axis].taps_at(frame.data<float>(views[axis])[point]);
        }
        add_products(std::span(along).first(axes.size()),
                     {point / points * images.strides[kBatch], 1}, list);
        list.end_row();
      }
      blend({part.size(), channels}, list.from(0), frame.data<float>(images),
            {frame.data<float>(output) + part.begin * channels, channels});
    });
  };
  planner.add_step("sample", views, work);
}

Operation compile_sample(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = Sample(node)](Planner& planner) { plan_sample(planner, op); };
}

void check_sample(Node node) {
  const Sample op(node);
  supported_if(op.places(0).dtype() == HXR_F32, "the CPU backend samples at places of f32, not of ",
               name_of(op.places(0).dtype()));
  supported_if(op.x().rank() <= 5, "the CPU backend samples along at most three axes");
}

/// Neighbouring samples share pixels, whose weights are added up.
base::Table<base::BilinearTap> merged(base::Table<base::BilinearTap> taps) {
  std::ranges::stable_sort(taps, {}, &base::BilinearTap::index);
  base::Table<base::BilinearTap> distinct;
  for (const base::BilinearTap& tap : taps) {
    if (!distinct.empty() && distinct.back().index == tap.index) {
      distinct.back().weight += tap.weight;
    } else {
      distinct.push_back(tap);
    }
  }
  return distinct;
}

/// Writes the bins of one box. The two views are channels last.
void pool_box(const SamplingKernels& kernels, base::RoiGrid grid, const View& images,
              const float* image, const View& output, float* bins) {
  for (base::RoiTaps* axis : {&grid.rows, &grid.columns}) {
    std::ranges::transform(axis->bins, axis->bins.begin(), merged);
  }
  const float share = 1 / grid.samples();
  TapList list;
  for (const auto& down : grid.rows.bins) {
    list.clear();
    for (const auto& across : grid.columns.bins) {
      for (const base::BilinearTap& row : down) {
        for (const base::BilinearTap& column : across) {
          list.add(offset_of(images, {0, row.index, column.index}),
                   row.weight * column.weight * share);
        }
        poll_cancellation(std::ssize(across) * output.shape[kChannel]);
      }
      list.end_row();
    }
    kernels.blend({list.rows(), output.shape[kChannel]}, list.from(0), image,
                  {bins, output.strides[kWidth]});
    bins += output.strides[kHeight];
  }
}

Operation compile_roi_align(Compiler& compiler, Node node) {
  compiler.keep_inputs(node);
  return [op = base::RoiAlign(node), &kernels = *compiler.kernels().sampling](Planner& planner) {
    const Order order = channels_last(kImageRank);
    const View images = planner.contiguous(op.x(), order);
    const View boxes = planner.dense(op.boxes());
    const View owners = planner.dense(op.images());
    const View output = planner.produce(op.output(), order);
    planner.add_step(
        "roi_align", {images, boxes, owners, output}, [=, &kernels](const Frame& frame) {
          const base::Indices image_of(
              {op.images().dtype(), owners.shape, frame.pointer(owners).address()});
          sdk::parallel_for(output.shape[kBatch], [&](int64_t box, size_t) {
            base::RoiGrid grid(op, frame.data<float>(boxes) + 4 * box, images.shape, box,
                               image_of[box]);
            pool_box(kernels, std::move(grid), images,
                     frame.data<float>(images) + image_of[box] * images.strides[kBatch], output,
                     frame.data<float>(output) + box * output.strides[kBatch]);
          });
        });
  };
}

void check_roi_align(Node node) {
  const base::RoiAlign op(node);
  supported_if(!op.largest(), "the CPU backend takes the mean of each bin, and not its maximum");
  supported_if(op.boxes().dtype() == HXR_F32, "the CPU backend needs boxes of f32, not of ",
               name_of(op.boxes().dtype()));
}

}  // namespace

OperatorRows sampling_operators() {
  return {{OpKind::kSample, compile_sample, check_sample},
          {OpKind::kRoiAlign, compile_roi_align, check_roi_align}};
}

}  // namespace hexrun::cpu
