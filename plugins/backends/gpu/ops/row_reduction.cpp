#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

/// The elements of a row that each lane should have, at least and at most.
constexpr int64_t kMinLaneShare = 4;
constexpr int64_t kMaxLaneShare = 256;

/// This many threads that read consecutive addresses make one coalesced access.
constexpr int64_t kWarpSize = 32;

/// Returns how many threads share each row, which is a power of two.
int64_t choose_lanes(int64_t rows, int64_t length, bool is_contiguous, const Limits& limits) {
  int64_t lanes = 1;
  while (lanes < WORKGROUP_SIZE && length >= 2 * lanes * kMinLaneShare) {
    const bool is_device_idle = rows * lanes < limits.resident_workgroups * WORKGROUP_SIZE;
    const bool is_share_long = length > lanes * kMaxLaneShare;
    const bool would_coalesce = is_contiguous && lanes < kWarpSize;
    if (!is_device_idle && !is_share_long && !would_coalesce) {
      break;
    }
    lanes *= 2;
  }
  return lanes;
}

}  // namespace

void dispatch_rows(Planner& planner, std::string_view shader, ShaderArgs& args) {
  const View& x = *args.input(SLOT_A);
  const int64_t length = x.shape[kOuter];
  const int64_t rows =
      args.result().size() > 0 ? count_vec4s(args.result().sliced(kOuter, 0, 1)) : 0;
  const bool is_contiguous = x.is_contiguous(kOuter);
  const int64_t lanes = choose_lanes(rows, length, is_contiguous, planner.limits());

  args.params.extents = to_index(args.result().shape);
  args.params.extents.outer = static_cast<int>(length);
  args.params.lanes = static_cast<int>(lanes);
  args.params.lane_stride = static_cast<int>(is_contiguous ? 1 : WORKGROUP_SIZE / lanes);

  // This bound covers the three passes of normalize.comp, and its loop over the post-ops.
  const int64_t iterations = divide_up(length, lanes) * (4 + args.params.num_post_ops);
  planner.dispatch(shader, args, {rows, divide_up(rows * lanes, WORKGROUP_SIZE), iterations});
}

void dispatch_rows_along(Planner& planner, std::string_view shader, const ShaderArgs& args,
                         size_t axis) {
  coalesce_axes(args, {{axis, kOuter}}, {kChannel, kX, kY, kBatch, kGroup},
                [&](ShaderArgs& coalesced) { dispatch_rows(planner, shader, coalesced); });
}

}  // namespace hexrun::gpu
