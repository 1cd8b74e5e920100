// Chooses a product's tile, and whether to split its depth, by a model of the time that each takes.
#include "gpu/ops/gemm.hpp"

#include <limits>
#include <utility>

#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

struct Tile {
  std::string_view kernel;
  int64_t rows;
  int64_t columns;
  double efficiency;  ///< A smaller share of a tile reads more shared memory for each multiply.
};

/// tools/gpu_kernels.py builds these.
constexpr std::array<Tile, 3> kTiles{{{"product_128x64", 128, 64, 1},
                                      {"product_64x32", 64, 32, 0.6},
                                      {"product_128x16", 128, 16, 0.5}}};

// Costs are in the time that a workgroup takes for one quad of depth of one result.
constexpr double kTileOverheadQuads = 12;
constexpr double kLaunchCost = 40000;
constexpr double kPartialSumCost = 20;

constexpr int64_t kShortestPart = 16;  ///< Quads.

/// A longer sum would drift. It is that of a window of 3 x 3 on 512 channels.
constexpr int64_t kLongestPart = 1152;

struct Choice {
  const Tile* tile = nullptr;
  int64_t tiles = 0;
  int64_t part_quads = 0;  ///< A multiple of the four that are staged at a time.
  int64_t parts = 1;
};

Choice choose(const View& result, int64_t quads, const Limits& limits) {
  const int64_t busy_groups = limits.busy_groups;
  const auto room =
      static_cast<int64_t>(limits.binding_bytes / aligned(result.size() * sizeof(float)));
  const int64_t rows = result.shape[kImage] * result.shape[kY] * result.shape[kX];
  const bool can_split = result.shape[kOuter] == 1;
  const auto busy = static_cast<double>(busy_groups);
  Choice best;
  double least = std::numeric_limits<double>::max();
  for (const Tile& tile : kTiles) {
    const int64_t tiles = result.shape[kOuter] * result.shape[kGroup] * divide_up(rows, tile.rows) *
                          divide_up(result.shape[kChannel], tile.columns);
    int64_t parts =
        can_split ? std::max<int64_t>(std::min(divide_up(quads, kLongestPart), room), 1) : 1;
    do {
      const int64_t part_quads = 4 * std::max<int64_t>(divide_up(quads, 4 * parts), 1);
      const double waves = std::max(static_cast<double>(tiles * parts) / busy, 1.0);
      const double summing =
          parts > 1
              ? kLaunchCost + kPartialSumCost * static_cast<double>(result.size() * parts) / busy
              : 0;
      const double cost = waves * static_cast<double>(tile.rows * tile.columns) / tile.efficiency *
                              (static_cast<double>(part_quads) + kTileOverheadQuads) +
                          summing;
      if (cost < least) {
        least = cost;
        best = {&tile, tiles, part_quads, std::max<int64_t>(divide_up(quads, part_quads), 1)};
      }
      parts *= 2;
    } while (can_split && quads >= parts * kShortestPart && tiles * parts <= 2 * busy_groups);
  }
  return best;
}

Work slice_of(Work work, int64_t outer) {
  for (std::optional<View>& view : work.views) {
    if (view) {
      view = view->sliced(kOuter, outer, 1);
    }
  }
  return work;
}

}  // namespace

std::vector<std::string_view> product_kernels() {
  std::vector<std::string_view> kernels{"reduce"};
  std::ranges::transform(kTiles, std::back_inserter(kernels), &Tile::kernel);
  return kernels;
}

Slide no_slide(int64_t cells) { return {.taps = 1, .stride = 1, .cells = static_cast<int>(cells)}; }

// The parts of a split product lie along `outer`, and `reduce` adds them up and runs the chain.
void launch_product(Planner& planner, Work& work) {
  if (work.result().size() == 0) {
    return;
  }
  const int64_t quads = int64_t{work.task.along_y.taps} * work.task.along_x.taps *
                        divide_up(work.input(SLOT_A)->shape[kChannel], 4);
  if (const int64_t stack = work.result().shape[kOuter]; stack > 1 && quads > kLongestPart) {
    for (int64_t outer = 0; outer < stack; ++outer) {
      Work one = slice_of(work, outer);
      launch_product(planner, one);
    }
    return;
  }
  const Choice choice = choose(work.result(), quads, planner.limits());
  const auto launch = [&](Work& one) {
    constexpr int64_t kTurnsOfAQuad = 8;
    one.task.extents = extents_of(one.result());
    const int64_t tiles = choice.tiles * choice.parts;
    planner.launch(choice.tile->kernel, one, tiles, tiles, kTurnsOfAQuad * choice.part_quads);
  };
  if (choice.parts == 1) {
    launch(work);
    return;
  }
  Axes shape = work.result().shape;
  shape[kOuter] = choice.parts;
  Work parts(planner.temporary(shape, sdk::row_major(kAxes), STORED_F32));
  parts.input(SLOT_A) = work.input(SLOT_A);
  parts.input(SLOT_B) = std::exchange(work.input(SLOT_B), std::nullopt);
  parts.task = {.along_y = work.task.along_y,
                .along_x = work.task.along_x,
                .split_quads = static_cast<int>(choice.part_quads)};
  launch(parts);
  work.input(SLOT_A) = parts.result();
  work.task.mode = OP_ADD;
  launch_lines(planner, "reduce", work);
}

}  // namespace hexrun::gpu
