#include "cpu/conv/volume.hpp"

#include "cpu/copy/copy.hpp"

namespace hexrun::cpu {
namespace {

enum VolumeAxis : uint8_t { kDepthAxis = 2, kHeightAxis, kWidthAxis };

/// Adds a step that sets a view of floats to 0.
void add_zeroing_step(Planner& planner, const View& target) {
  const View zero = planner.temporary(HXR_F32, Axes{1}, row_major(1));
  const RowWorkPointer fill =
      copy_work(planner.kernels(), HXR_F32, zero.broadcast_to(target.shape), target);
  planner.add_step("copy", {zero, target}, [=](const Frame& frame) {
    *frame.data<float>(zero) = 0;
    fill->run(frame);
  });
  planner.detach_last_step();
}

/// Joins the height to the width, or the batch to the depth. Returns nothing if the strides forbid
/// it.
std::optional<View> joined_images(const View& volumes, bool along_depth) {
  const Axes& shape = volumes.shape;
  if (along_depth) {
    return volumes.reshaped(Axes{shape[kBatch], shape[kChannel], shape[kDepthAxis],
                                 shape[kHeightAxis] * shape[kWidthAxis]});
  }
  return volumes.permuted(Axes{kBatch, kDepthAxis, kChannel, kHeightAxis, kWidthAxis})
      .reshaped(Axes{shape[kBatch] * shape[kDepthAxis], shape[kChannel], shape[kHeightAxis],
                     shape[kWidthAxis]});
}

View images_of_one(const View& volumes, int64_t index, bool along_depth) {
  const View one = volumes.sliced(kBatch, index, 1);
  return one.permuted(along_depth ? Axes{kHeightAxis, kChannel, kDepthAxis, kWidthAxis}
                                  : Axes{kDepthAxis, kChannel, kHeightAxis, kWidthAxis});
}

}  // namespace

View unfold_depth(Planner& planner, const View& input, WindowAxis window, int64_t slices,
                  int64_t groups, bool planes) {
  const int64_t depth = input.shape[kDepthAxis];
  const int64_t each = input.shape[kChannel] / groups;
  const bool is_inside = window.index(0, 0) >= 0 && window.index(slices - 1, 0) < depth;
  if (window.size == 1 && is_inside && input.is_contiguous(kChannel) && !planes) {
    return input.sliced(kDepthAxis, window.index(0, 0), slices, window.stride);
  }
  Axes shape = input.shape;
  shape[kChannel] *= window.size;
  shape[kDepthAxis] = slices;
  View unfolded = planner.temporary(HXR_F32, shape, channels_last(shape.size()));

  // Both are seen as [batch, group, channel, depth, height, width].
  const auto with_groups = [&](View view, int64_t group_stride, int64_t channel_stride) {
    view.shape[kChannel] = each;
    view.shape.insert(kChannel, groups);
    view.strides[kChannel] = channel_stride;
    view.strides.insert(kChannel, group_stride);
    return view;
  };
  const View whole = input.is_contiguous(kChannel) || window.size <= window.stride
                         ? input
                         : planner.copy(input, channels_last(shape.size()));
  const View source = with_groups(whole, each * whole.strides[kChannel], whole.strides[kChannel]);
  View target =
      planes ? with_groups(unfolded, 1, groups) : with_groups(unfolded, window.size * each, 1);
  for (int64_t tap = 0; tap < window.size; ++tap, target.offset += each * (planes ? groups : 1)) {
    const int64_t start = window.index(0, tap);
    const int64_t first = std::clamp<int64_t>(divide_up(-start, window.stride), 0, slices);
    const int64_t end = std::clamp(divide_up(depth - start, window.stride), first, slices);
    planner.add_detached_copy(
        source.sliced(kDepthAxis + 1, window.index(first, tap), end - first, window.stride),
        target.sliced(kDepthAxis + 1, first, end - first));
    for (const Range padding : {Range{0, first}, Range{end, slices}}) {
      if (const View part = target.sliced(kDepthAxis + 1, padding.begin, padding.size());
          part.size() > 0) {
        add_zeroing_step(planner, part);
      }
    }
  }
  return unfolded;
}

std::vector<float> unfold_weights(std::span<const float> weights, int64_t outer, int64_t inner,
                                  int64_t depth, Dims taps) {
  const int64_t rest = std::ssize(weights) / (outer * inner * depth);
  std::vector<float> unfolded(outer * std::ssize(taps) * inner * rest);
  auto next = unfolded.begin();
  for (int64_t i = 0; i < outer; ++i) {
    for (const int64_t tap : taps) {
      for (int64_t j = 0; j < inner; ++j) {
        next = std::copy_n(&weights[((i * inner + j) * depth + tap) * rest], rest, next);
      }
    }
  }
  return unfolded;
}

std::vector<GemmProblem> problems_of_images(const GemmProblem& volumes, bool along_depth) {
  const auto changed = [&](const auto& to_images) {
    GemmProblem problem = volumes;
    problem.input = to_images(volumes.input);
    problem.epilogue = volumes.epilogue.with_views(to_images);
    return problem;
  };
  const auto joins = [&](const View& view) { return joined_images(view, along_depth).has_value(); };
  if (std::ranges::all_of(volumes.epilogue.images(volumes.input), joins)) {
    return {changed([&](const View& view) { return joined_images(view, along_depth).value(); })};
  }
  std::vector<GemmProblem> problems;
  for (int64_t index = 0; index < volumes.input.shape[kBatch]; ++index) {
    problems.push_back(
        changed([&](const View& view) { return images_of_one(view, index, along_depth); }));
  }
  return problems;
}

}  // namespace hexrun::cpu
