// The GEMM's cost model, and split-K.
//
// A GEMM with few tiles would leave most of the device idle. Split-K cuts K into slices, gives each
// slice of each tile a workgroup, and sums the partial results in a second dispatch:
//
//   partial[s] = A[:, slice s] * B[slice s, :]        result = post_ops(sum over s of partial[s])
//
// For each tile, and for 1, 2, 4... slices, the model estimates
//
//   cost = waves * (TILE_M * TILE_N / efficiency) * (slice length + overhead) + cost of the sum
//
// where `waves` is the number of workgroups over the number that are resident, and at least 1. The
// constants are estimates, which no real GPU has yet confirmed.
#include "gpu/ops/gemm.hpp"

#include <limits>
#include <utility>

#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

// The unit of cost is the time that a workgroup takes to add one vec4 along K to one result.
constexpr double kTileOverheadVec4s = 12;  ///< The prologue and the epilogue, as a length of K.
constexpr double kDispatchCost = 40000;
constexpr double kPartialSumCost = 20;  ///< Storing one partial result, and reading it back.

/// The shader moves along K in steps of this many vec4s.
constexpr int64_t kStepVec4s = 4;

/// A shorter slice would be mostly overhead.
constexpr int64_t kMinSliceVec4s = 16;

/// A longer fp32 sum would lose accuracy, so K is split even if that is slower. This is the K of a
/// 3x3 convolution on 512 channels.
constexpr int64_t kMaxSliceVec4s = 1152;

/// A bound on the shader's loop iterations for each vec4 along K.
constexpr int64_t kIterationsPerVec4 = 8;

int64_t count_results(const GemmSize& size) { return size.count * size.m * size.n; }

/// Accuracy asks for some slices, as far as their partial results fit one binding.
int64_t min_slices(const GemmSize& size, const Limits& limits) {
  const auto room =
      static_cast<int64_t>(limits.max_binding_bytes / aligned(count_results(size) * sizeof(float)));
  const int64_t wanted = size.can_split_k ? divide_up(size.k_vec4s, kMaxSliceVec4s) : 1;
  return std::max<int64_t>(std::min(wanted, room), 1);
}

double estimate_cost(const GemmSize& size, const GemmConfig& config, const Limits& limits) {
  const auto resident = static_cast<double>(limits.resident_workgroups);
  const auto slices = static_cast<double>(config.num_slices);
  const double waves = std::max(static_cast<double>(config.num_tiles) * slices / resident, 1.0);
  const auto tile_area = static_cast<double>(config.tile->m * config.tile->n);
  const double length = static_cast<double>(config.slice_vec4s) + kTileOverheadVec4s;
  const double partials = static_cast<double>(count_results(size)) * slices;
  const double summing = slices > 1 ? kDispatchCost + kPartialSumCost * partials / resident : 0;
  return waves * tile_area / config.tile->efficiency * length + summing;
}

GemmSize size_of_gemm(const ShaderArgs& args) {
  const Axes& shape = args.result().shape;
  const int64_t taps = int64_t{args.params.window_y.taps} * args.params.window_x.taps;
  return {.count = shape[kOuter] * shape[kGroup],
          .m = shape[kBatch] * shape[kY] * shape[kX],
          .n = shape[kChannel],
          .k_vec4s = taps * divide_up(args.input(SLOT_A)->shape[kChannel], 4),
          .can_split_k = shape[kOuter] == 1};  // The slices need the axis `outer`.
}

void dispatch_tiles(Planner& planner, ShaderArgs& args, const GemmConfig& config) {
  args.params.extents = to_index(args.result().shape);
  const int64_t workgroups = config.num_tiles * config.num_slices;
  planner.dispatch(config.tile->shader, args,
                   {workgroups, workgroups, kIterationsPerVec4 * config.slice_vec4s});
}

/// The partial results are fp32 and have no post-ops. The reduction applies those.
void dispatch_split_k(Planner& planner, ShaderArgs& args, const GemmConfig& config) {
  Axes shape = args.result().shape;
  shape[kOuter] = config.num_slices;
  ShaderArgs partials(planner.temporary(shape, sdk::row_major(kNumAxes), STORAGE_F32));
  partials.input(SLOT_A) = args.input(SLOT_A);
  partials.input(SLOT_B) = std::exchange(args.input(SLOT_B), std::nullopt);
  partials.params = {.window_y = args.params.window_y,
                     .window_x = args.params.window_x,
                     .split_k_vec4s = static_cast<int>(config.slice_vec4s)};
  dispatch_tiles(planner, partials, config);

  args.input(SLOT_A) = partials.result();
  args.params.mode = OP_ADD;
  dispatch_rows(planner, "reduce", args);
}

}  // namespace

GemmConfig choose_gemm_config(const GemmSize& size, const Limits& limits) {
  GemmConfig best{};
  double least_cost = std::numeric_limits<double>::max();
  for (const GemmTile& tile : kGemmTiles) {
    const int64_t num_tiles = size.count * divide_up(size.m, tile.m) * divide_up(size.n, tile.n);
    const auto is_worth_trying = [&](int64_t slices) {
      return size.can_split_k && size.k_vec4s >= slices * kMinSliceVec4s &&
             num_tiles * slices <= 2 * limits.resident_workgroups;
    };
    int64_t slices = min_slices(size, limits);
    do {
      const int64_t steps = std::max<int64_t>(divide_up(size.k_vec4s, kStepVec4s * slices), 1);
      const GemmConfig config{&tile, num_tiles, slices, steps * kStepVec4s};
      if (const double cost = estimate_cost(size, config, limits); cost < least_cost) {
        least_cost = cost;
        best = config;
      }
      slices *= 2;
    } while (is_worth_trying(slices));
  }
  // Rounding the slices up to whole steps may have left the last ones empty.
  best.num_slices = std::max<int64_t>(divide_up(size.k_vec4s, best.slice_vec4s), 1);
  return best;
}

std::vector<std::string_view> gemm_shaders() {
  std::vector<std::string_view> shaders{"reduce"};
  std::ranges::transform(kGemmTiles, std::back_inserter(shaders), &GemmTile::shader);
  return shaders;
}

void dispatch_gemm(Planner& planner, ShaderArgs& args) {
  if (args.result().size() == 0) {
    return;
  }
  const GemmSize size = size_of_gemm(args);
  if (!size.can_split_k && size.k_vec4s > kMaxSliceVec4s) {
    // K must be split, so the GEMMs along `outer` run one at a time to free that axis.
    for (int64_t outer = 0; outer < args.result().shape[kOuter]; ++outer) {
      ShaderArgs single = args;
      single.transform_all([&](const View& view) { return view.sliced(kOuter, outer, 1); });
      dispatch_gemm(planner, single);
    }
    return;
  }
  const GemmConfig config = choose_gemm_config(size, planner.limits());
  if (config.num_slices == 1) {
    dispatch_tiles(planner, args, config);
  } else {
    dispatch_split_k(planner, args, config);
  }
}

}  // namespace hexrun::gpu
