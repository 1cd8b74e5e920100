// The GEMM's candidates, their cost model, and split-K.
//
// A GEMM with few tiles would leave most of the device idle. Split-K cuts K into slices, gives each
// slice of each tile a workgroup, and sums the partial results in a second dispatch:
//
//   partial[s] = A[:, slice s] * B[slice s, :]        result = post_ops(sum over s of partial[s])
//
// For each tile, and for 1, 2, 4... slices, the model estimates
//
//   cost = waves * (results of a thread / efficiency) * (slice length + overhead) + cost of the sum
//
// where `waves` is the number of threads over the number that are resident, and at least 1. The
// constants are estimates, which no real GPU has yet confirmed. `hexrun tune` measures instead.
#include "gpu/ops/gemm.hpp"

#include <cmath>
#include <utility>

#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

/// `Limits::resident_workgroups` counts workgroups of this size.
constexpr double kUnitThreads = 128;

constexpr double kDispatchCost = 160000;
constexpr double kTileOverheadQuads = 12;  ///< The prologue and the epilogue, as a length of K.

/// A shorter slice would be mostly overhead. Every slice is a multiple of this.
constexpr int64_t kMinSliceQuads = QUADS_PER_SUM;

/// A longer fp32 sum would lose accuracy, so K is split even if that is slower. This is the K of a
/// 3x3 convolution on 512 channels.
constexpr int64_t kMaxSliceQuads = 1152;

/// A GEMV reads B again for each row, so it is no candidate for more rows than this.
constexpr int64_t kMaxVectorRows = 16;

struct GemmSize {
  explicit GemmSize(const Gemm& gemm) {
    const Axes& shape = gemm.args.result().shape;
    count = shape[kOuter] * shape[kGroup];
    m = shape[kBatch] * shape[kY] * shape[kX];
    n = shape[kChannel];
    quads_per_tap = divide_up(gemm.args.input(SLOT_A)->shape[kChannel], 4);
    quads = quads_per_tap * gemm.window.y.taps * gemm.window.x.taps;
  }

  int64_t results() const { return count * m * n; }

  int64_t tiles(const GemmTile& tile) const {
    return count * divide_up(m, tile.m) * divide_up(n, tile.n);
  }

  /// Returns the length of each of about so many slices.
  int64_t slice_quads(int64_t slices) const {
    return std::max<int64_t>(divide_up(quads, kMinSliceQuads * slices), 1) * kMinSliceQuads;
  }

  int64_t count;  ///< The number of independent GEMMs.
  int64_t m;
  int64_t n;
  int64_t quads_per_tap;
  int64_t quads;
};

bool reads_padding(const Window& window) {
  const int64_t last = int64_t{window.output_size - 1} * window.stride +
                       int64_t{window.taps - 1} * window.dilation - window.pad_begin;
  return window.pad_begin > 0 || last >= window.input_size;
}

bool has_one_tap(const Windows& window) { return window.y.taps == 1 && window.x.taps == 1; }

/// A GEMV waits for memory, so it would gain nothing from fp16 arithmetic.
int arithmetic_of(const Planner& planner, const Gemm& gemm, bool is_vector = false) {
  if (gemm.zero_point) {
    return ARITHMETIC_I8;
  }
  const bool as_fp16 =
      planner.is_fp16() && gains_from_fp16_arithmetic(planner.limits()) && !is_vector;
  return as_fp16 ? ARITHMETIC_F16 : ARITHMETIC_F32;
}

bool has_fixed_weights(const Planner& planner, const Gemm& gemm) {
  return gemm.has_fixed_weights || !planner.is_open();
}

/// `args` are those of the GEMM, or write its partial results.
void dispatch_tiles(Planner& planner, const Gemm& gemm, const GemmTile& tile,
                    const ShaderArgs& args, std::optional<int64_t> slice_quads) {
  const GemmSize size(gemm);
  GemmParams params = gemm_params(gemm, tile);
  if (slice_quads) {
    params.slice_quads = params.slice_stride = static_cast<int>(*slice_quads);
  }
  const int arithmetic = arithmetic_of(planner, gemm, tile.form == GemmForm::kVector);
  // An axis of one row has no stride by which to reach its padding.
  const int64_t channels =
      gemm.has_padded_channels && gemm.has_padded_weights && args.input(SLOT_B)->shape[kBatch] > 1
          ? 4 * size.quads_per_tap
          : args.input(SLOT_A)->shape[kChannel];
  const bool has_whole_steps =
      has_fixed_weights(planner, gemm) && size.quads > 0 && channels % (4 * tile.quads) == 0;
  Kernel kernel = tile.kernel(params, arithmetic, planner.limits());
  kernel.set("TAPS_X", has_one_tap(gemm.window) ? 0 : std::max(gemm.window.x.taps, 1));
  kernel.set("CHECKS_BOUNDS", may_read_padding(planner, gemm) ? 1 : 0);
  kernel.set("WHOLE_STEPS", has_whole_steps ? 1 : 0);
  if (gemm.has_padded_channels) {
    kernel.set("WIDTH_0", 4);
  }
  // The columns past the last one are never stored, so B's last vec4 need not be whole.
  View whole_b = *args.input(SLOT_B);
  whole_b.shape[kChannel] = 4 * divide_up(whole_b.shape[kChannel], 4);
  kernel.set("WIDTH_1", planner.width(whole_b));
  kernel.set("READS_ZERO_POINT", args.has_own(SLOT_C) ? 1 : 0);

  const int64_t workgroups = size.tiles(tile) * (slice_quads ? args.result().shape[kOuter] : 1);
  const int64_t of_tile =
      int64_t{params.slice_quads + 1} * (4 * tile.m * tile.n + kAccessCost / 8 * (tile.m + tile.n));
  planner.dispatch(kernel, args,
                   {.extents = args.result().shape,
                    .items = workgroups,
                    .workgroups = workgroups,
                    .iterations = kIterationsPerQuad * params.slice_quads,
                    .cost = divide_up(of_tile + kAccessCost / 2 * tile.m * tile.n, tile.threads)});
}

/// The partial results are fp32 and have no post-ops. The reduction applies those.
void dispatch_split_k(Planner& planner, const Gemm& gemm, const GemmTile& tile, int64_t slices) {
  const GemmSize size(gemm);
  const int64_t slice_quads = size.slice_quads(slices);
  Axes shape = gemm.args.result().shape;
  shape[kOuter] = std::max<int64_t>(divide_up(size.quads, slice_quads), 1);
  ShaderArgs partials(planner.temporary(shape, sdk::row_major(kNumAxes), STORAGE_F32));
  planner.set_rigid(partials.result(), has_fixed_weights(planner, gemm));
  ShaderArgs sum = gemm.args;
  for (int slot = 0; slot <= operand_slot(sum.num_operands); ++slot) {
    partials.input(slot) = std::exchange(sum.input(slot), std::nullopt);
  }
  dispatch_tiles(planner, gemm, tile, partials, slice_quads);

  sum.input(SLOT_A) = partials.result();
  dispatch_rows(planner, reduction(OP_ADD), sum, kOuter);
}

double estimate_cost(const GemmSize& size, const GemmTile& tile, int64_t slices,
                     const Limits& limits) {
  const double resident = kUnitThreads * static_cast<double>(limits.resident_workgroups);
  const auto threads = static_cast<double>(size.tiles(tile) * slices * tile.threads);
  const double results = static_cast<double>(tile.m * tile.n) / tile.threads;
  const double length = static_cast<double>(size.slice_quads(slices)) + kTileOverheadQuads;
  return std::max(threads / resident, 1.0) * kUnitThreads * results / tile.efficiency * 4 * length +
         (slices > 1 ? cost_of_pass(2 * slices * size.results(), limits) : 0);
}

/// Returns the tiles that are worth a pipeline. One that is twice as wide as N never is.
std::vector<GemmTile> tiles_for(const Planner& planner, const Gemm& gemm) {
  const GemmSize size(gemm);
  std::vector<GemmTile> tiles = gemm_tiles(planner.limits(), arithmetic_of(planner, gemm));
  if (has_fixed_weights(planner, gemm)) {
    const int narrowest = std::ranges::min(tiles, {}, &GemmTile::n).n;
    std::erase_if(tiles,
                  [&](const GemmTile& tile) { return tile.n > narrowest && tile.n >= 2 * size.n; });
  }
  if (planner.is_open() ? gemm.may_be_vector : size.m <= kMaxVectorRows) {
    tiles.push_back(kGemvTile);
  }
  return tiles;
}

/// Returns the numbers of slices that are worth trying, from the fewest up. Accuracy asks for some,
/// as far as their partial results fit one binding.
std::vector<int64_t> slices_for(const GemmSize& size, const GemmTile& tile, const Limits& limits) {
  const size_t slice_bytes = aligned(std::max<int64_t>(size.results(), 1) * sizeof(float));
  const auto room = static_cast<int64_t>(limits.max_binding_bytes / slice_bytes);
  std::vector<int64_t> counts{
      std::max<int64_t>(std::min(divide_up(size.quads, kMaxSliceQuads), room), 1)};
  for (int64_t slices = 2 * counts.back();
       slices <= room && size.quads >= slices * kMinSliceQuads &&
       size.tiles(tile) * slices <= 2 * limits.resident_workgroups;
       slices *= 2) {
    counts.push_back(slices);
  }
  return counts;
}

Gemm one_along_outer(Gemm gemm, int64_t index) {
  gemm.args.transform_all([&](const View& view) { return view.sliced(kOuter, index, 1); });
  return gemm;
}

}  // namespace

Windows pointwise_windows(const View& result) {
  const auto along = [&](Axis axis) {
    const auto size = static_cast<int>(result.shape[axis]);
    return Window{.taps = 1, .stride = 1, .input_size = size, .output_size = size};
  };
  return {along(kY), along(kX)};
}

bool may_read_padding(const Planner& planner, const Gemm& gemm) {
  return !gemm.has_border && (reads_padding(gemm.window.y) || reads_padding(gemm.window.x) ||
                              (planner.is_open() && !has_one_tap(gemm.window)));
}

GemmParams gemm_params(const Gemm& gemm, const GemmTile& tile) {
  const GemmSize size(gemm);
  return {.window = gemm.window,
          .by_quads_per_tap = divisor_of(size.quads_per_tap),
          .by_tiles_n = divisor_of(divide_up(size.n, tile.n)),
          .by_tiles_m = divisor_of(divide_up(size.m, tile.m)),
          .num_quads = static_cast<int>(size.quads),
          .slice_quads = static_cast<int>(size.quads),
          .zero_point = gemm.zero_point.value_or(0)};
}

std::string tuning_key(const Planner& planner, const Gemm& gemm) {
  const auto& [y, x] = gemm.window;
  std::string key = text("gemm ", arithmetic_of(planner, gemm), planner.is_open() ? " open " : " ",
                         Shape{y.taps, y.stride, y.dilation, x.taps, x.stride, x.dilation},
                         Dims(gemm.args.result().shape), gemm.args.input(SLOT_A)->shape[kChannel]);
  for (const std::optional<View>& view : gemm.args.views) {
    key += view ? text(" ", planner.storage(*view), "x", planner.width(*view)) : " -";
  }
  return key;
}

double cost_of_pass(int64_t elements, const Limits& limits) {
  return kDispatchCost + static_cast<double>(elements * kAccessCost) / 4 /
                             static_cast<double>(limits.resident_workgroups);
}

// An open op pays a pipeline for each form that any shape may take. So it splits K only for its
// smallest tile and its GEMV, unless K is so long that every tile must.
std::vector<Candidate> gemm_candidates(Planner& planner, const Gemm& gemm) {
  const GemmSize size(gemm);
  const bool is_k_fixed = has_fixed_weights(planner, gemm);
  const bool can_split = gemm.args.result().shape[kOuter] == 1;  // The slices need that axis.
  const bool must_split = size.quads > kMaxSliceQuads;
  const std::vector<GemmTile> tiles = tiles_for(planner, gemm);
  const size_t smallest = tiles.size() - (tiles.back().form == GemmForm::kVector ? 2 : 1);

  std::vector<Candidate> candidates;
  const auto add = [&](const GemmTile& tile, int64_t slices, bool suits) {
    suits = suits && (tile.form != GemmForm::kVector || size.m <= kMaxVectorRows);
    const std::string label =
        tile.label(arithmetic_of(planner, gemm, tile.form == GemmForm::kVector));
    candidates.push_back(
        {.name = slices > 1 ? text(label, "/", slices) : label,
         .label = label,
         .cost = suits ? estimate_cost(size, tile, slices, planner.limits()) : INFINITY,
         .dispatch = [&planner, gemm, tile, slices] {
           slices > 1 ? dispatch_split_k(planner, gemm, tile, slices)
                      : dispatch_tiles(planner, gemm, tile, gemm.args, std::nullopt);
         }});
  };
  for (size_t index = 0; const GemmTile& tile : tiles) {
    const bool may_split =
        can_split && (!planner.is_open() || index++ >= smallest || (must_split && is_k_fixed));
    const std::vector<int64_t> counts = slices_for(size, tile, planner.limits());
    for (const int64_t slices : counts) {
      add(tile, may_split ? slices : 1, may_split || slices == 1 || !can_split);
      if (!may_split) {
        break;
      }
    }
    if (planner.is_open() && may_split && counts.back() == 1 &&
        (!is_k_fixed || size.quads >= 2 * kMinSliceQuads)) {
      add(tile, 2, false);
    }
    if (may_split && counts.front() > 1 && !is_k_fixed) {
      add(tile, 1, false);
    }
  }
  return candidates;
}

void dispatch_gemm(Planner& planner, const Gemm& gemm) {
  const int64_t outer = gemm.args.result().shape[kOuter];
  if (outer <= 1 || GemmSize(gemm).quads <= kMaxSliceQuads) {
    std::vector<Candidate> candidates = gemm_candidates(planner, gemm);
    if (outer > 1 && planner.is_open()) {
      // At another shape that axis may be free for split-K.
      for (Candidate& spare : gemm_candidates(planner, one_along_outer(gemm, 0))) {
        spare.cost = INFINITY;
        candidates.push_back(std::move(spare));
      }
    }
    planner.choose(tuning_key(planner, gemm), std::move(candidates));
    return;
  }
  // K must be split, so the GEMMs along `outer` run one at a time to free that axis.
  for (int64_t index = 0; index < outer; ++index) {
    dispatch_gemm(planner, one_along_outer(gemm, index));
  }
}

}  // namespace hexrun::gpu
