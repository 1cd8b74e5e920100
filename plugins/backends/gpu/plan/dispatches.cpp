// The planner's dispatches: it cuts a shader's work into pieces that the device accepts and that a
// deadline can interrupt, and writes the Params of each.
#include <cstring>

#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {
namespace {

/// A run can be cancelled each time that every resident workgroup has done about this many loop
/// iterations, which should take a GPU a few milliseconds.
constexpr int64_t kIterationsBetweenChecks = 1 << 15;

/// Starting and finishing a thread counts as this many iterations.
constexpr int64_t kThreadOverheadIterations = 8;

/// The shaders number their threads and their elements with 32-bit integers.
constexpr int64_t kMaxIndexed = 1 << 30;

/// `extra_stride` is one that the shader adds to the view's own, so it also affects the alignment.
TensorDesc describe(const View& view, int storage, int64_t extra_stride) {
  Axes strides = view.strides;
  int64_t low_bits = view.offset | view.shape[kChannel] | extra_stride;
  for (size_t axis = 0; axis < kNumAxes; ++axis) {
    strides[axis] = view.shape[axis] > 1 ? strides[axis] : 0;
    low_bits |= axis != kChannel ? strides[axis] : 0;
  }
  return {.strides = to_index(strides),
          .offset = static_cast<int>(view.offset),
          .channels = static_cast<int>(view.shape[kChannel]),
          .storage = storage,
          .is_vectorized = strides[kChannel] == 1 && low_bits % 4 == 0 ? 1 : 0};
}

}  // namespace

void Planner::dispatch(std::string_view shader, ShaderArgs& args, const Workload& workload) {
  if (workload.items == 0) {
    return;
  }
  check_fits(shader, args, workload);
  args.params.num_items = static_cast<int>(workload.items);

  // A wave is one round of the resident workgroups. The dispatches get equal shares of the waves.
  const int64_t iterations = workload.iterations + kThreadOverheadIterations;
  const int64_t max_waves = std::max<int64_t>(kIterationsBetweenChecks / iterations, 1);
  const int64_t count = divide_up(workload.workgroups, max_waves * limits().resident_workgroups);
  const int64_t share = divide_up(workload.workgroups, count);
  for (int64_t first = 0; first < workload.workgroups; first += share) {
    args.params.first_workgroup = static_cast<int>(first);
    add_dispatch(shader, args, std::min(share, workload.workgroups - first), iterations);
  }
}

void Planner::check_fits(std::string_view shader, const ShaderArgs& args,
                         const Workload& workload) const {
  const auto check = [&](const char* what, int64_t needed, int64_t allowed) {
    if (needed > allowed) {
      fail(HXR_ERROR_DEVICE, "the shader '", shader, "' needs ", needed, " ", what,
           ", but this device allows ", allowed, "; use a smaller input or another device");
    }
  };
  const auto [max_x, max_y] = limits().max_workgroups;
  check("rows of workgroups", divide_up(workload.workgroups, max_x), max_y);
  check("threads", workload.workgroups * WORKGROUP_SIZE, kMaxIndexed);
  check("loop iterations in one thread", workload.iterations, limits().max_loop_iterations);
  for (const std::optional<View>& view : args.views) {
    check("elements along one axis", view ? std::ranges::max(view->shape) : 0, kMaxIndexed);
  }
}

// A grid of several rows may have a few workgroups too many. Those only repeat the work of the next
// dispatch, or find that they are past the last item.
void Planner::add_dispatch(std::string_view shader, ShaderArgs& args, int64_t workgroups,
                           int64_t iterations) {
  const int64_t rows = divide_up(workgroups, limits().max_workgroups[0]);
  const bool is_checked =
      unchecked_iterations_ >= kIterationsBetweenChecks * limits().resident_workgroups;
  unchecked_iterations_ = (is_checked ? 0 : unchecked_iterations_) + workgroups * iterations;
  PlannedDispatch& planned = plan_.dispatches.emplace_back(
      PlannedDispatch{.shader = shader,
                      .fused_op = fused_op_,
                      .workgroups = {static_cast<uint32_t>(divide_up(workgroups, rows)),
                                     static_cast<uint32_t>(rows)},
                      .follows_cancellation_point = is_checked});

  Params& params = args.params;
  for (size_t i = 0; i < args.views.size(); ++i) {
    if (const std::optional<View>& view = args.views[i]) {
      TensorDesc& tensor = i == 0 ? params.result : params.inputs[i - 1];
      tensor = describe(*view, storage(*view), i == 1 + SLOT_A ? params.index_stride : 0);
      planned.allocations[i] = view->buffer;
      mark_used(*view, plan_.dispatches.size());
    }
  }
  const size_t start = params_.size();
  params_.resize(start + kParamsStride / sizeof(int32_t));
  std::memcpy(&params_[start], &params, sizeof params);
}

void Planner::dispatch_per_vec4(std::string_view shader, ShaderArgs& args, int64_t iterations) {
  args.params.extents = to_index(args.result().shape);
  const int64_t vec4s = count_vec4s(args.result());
  dispatch(shader, args, {vec4s, divide_up(vec4s, WORKGROUP_SIZE), iterations});
}

void Planner::dispatch_elementwise(std::string_view shader, const ShaderArgs& args) {
  coalesce_axes(args, {}, {kChannel, kX, kY, kBatch, kGroup, kOuter},
                [&](ShaderArgs& coalesced) { dispatch_per_vec4(shader, coalesced); });
}

void Planner::copy(const View& from, const View& to) {
  ShaderArgs args(to);
  args.input(SLOT_A) = from;
  dispatch_elementwise(storage(to) >= STORAGE_I32 ? "copy_integers" : "elementwise", args);
}

View Planner::contiguous(const View& view) {
  if (view.is_row_major()) {
    return view;
  }
  const View dense = temporary(view.shape, sdk::row_major(view.shape.size()), storage(view));
  copy(view, dense);
  return dense;
}

}  // namespace hexrun::gpu
