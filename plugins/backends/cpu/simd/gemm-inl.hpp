// The matrix product's micro-kernel: the loops over tiles and depth, for any kind of tile.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_GEMM) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM
#undef HEXRUN_CPU_GEMM
#else
#define HEXRUN_CPU_GEMM
#endif

#include "cpu/simd/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// The loop is unrolled, since a core that is shared has few slots for anything but the products.
template <class Kind, int TileRows, int Vectors, int Panels = 1>
HWY_INLINE void gemm_tile(const GemmBlock& block, int64_t first_row, int64_t panel, int64_t last,
                          Lookahead& ahead) {
  constexpr int64_t kWidth = Vectors * kLanes;
  const int64_t panel_stride = block.panel_stride;
  const char* fetched = ahead.next;

  const float* weights = block.weights + panel * panel_stride;
  using Tile = typename Kind::template Tile<TileRows, Vectors, Panels>;
  Tile tile(block.terms, panel * kPanelWidth);
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    // The index runs up to 0, from the rows' ends, which spares a register and a comparison.
    const float* ends[TileRows];
    HEXRUN_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      ends[row] = block.depth + (block.pieces != nullptr
                                     ? block.pieces[tap * block.extent.rows + first_row + row]
                                     : block.input.data + (first_row + row) * block.input.stride);
    }
    int64_t k = -block.depth;
    for (; k % kGemmUnroll != 0; k += Tile::kLeastStep, weights += Tile::kLeastStep * kWidth) {
      tile.template add<Tile::kLeastStep>({ends, k, weights, panel_stride});
    }
    constexpr bool kHasRuns = Tile::kLongestRun > 0;
    do {
      const int64_t end = kHasRuns ? HWY_MIN(k + Tile::kLongestRun, 0) : 0;
      for (; k != end; k += kGemmUnroll, weights += kGemmUnroll * kWidth) {
        HEXRUN_KEEP_IN_REGISTER(k);
        __builtin_prefetch(std::exchange(fetched, fetched + ahead.step), 0, 2);
        tile.template add<kGemmUnroll>({ends, k, weights, panel_stride});
      }
      if constexpr (kHasRuns) {
        tile.end_run(HWY_MIN(block.depth, Tile::kLongestRun));
      }
    } while (kHasRuns && k != 0);
  }
  ahead.next = fetched;

  tile.template write<TileRows>(block, first_row, panel * kPanelWidth, last);
}

template <class Kind, int TileRows, int Vectors>
HWY_NOINLINE void gemm_last_panel(const GemmBlock& block, int64_t row, int64_t columns,
                                  Lookahead& ahead) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * kLanes) {
      return gemm_last_panel<Kind, TileRows, Vectors - 1>(block, row, columns, ahead);
    }
  }
  gemm_tile<Kind, TileRows, Vectors>(block, row, block.extent.columns / kPanelWidth,
                                     columns - (Vectors - 1) * kLanes, ahead);
}

/// Does `count` tiles from `row`. One of few rows takes several panels, to have enough sums.
template <class Kind, int TileRows>
HWY_NOINLINE void gemm_tiles(const GemmBlock& block, int64_t row, int64_t count, Lookahead& ahead) {
  constexpr int kHeld = Kind::template Tile<TileRows, 1, 1>::kRows;
  constexpr int kTogether = kHeld == 1 ? 4 : kTileRows / kHeld;
  const int64_t panels = block.extent.columns / kPanelWidth;
  for (; count > 0; --count, row += TileRows) {
    int64_t panel = 0;
    for (; kTogether > 1 && panel + kTogether <= panels; panel += kTogether) {
      gemm_tile<Kind, TileRows, kPanelVectors, kTogether>(block, row, panel, kLanes, ahead);
    }
    for (; panel < panels; ++panel) {
      gemm_tile<Kind, TileRows, kPanelVectors>(block, row, panel, kLanes, ahead);
    }
    if (const int64_t columns = block.extent.columns % kPanelWidth; columns > 0) {
      gemm_last_panel<Kind, TileRows, kPanelVectors>(block, row, columns, ahead);
    }
  }
}

/// Cuts the rows into tiles of nearly equal size: one of 5 rows is as efficient as one of 6, but
/// one of 1 is not.
template <class Kind>
void gemm(const GemmBlock& block, Lookahead& ahead) {
  static constexpr auto kByRows = []<int... Less>(std::integer_sequence<int, Less...>) {
    return std::array{gemm_tiles<Kind, Less + 1>...};
  }(std::make_integer_sequence<int, kTileRows>());
  const auto rows = static_cast<uint32_t>(block.extent.rows);
  const uint32_t tiles = (rows + kTileRows - 1) / kTileRows;
  const int64_t shorter = rows / tiles;
  const int64_t longer_tiles = rows % tiles;
  if (longer_tiles > 0) {
    kByRows[shorter](block, 0, longer_tiles, ahead);
  }
  kByRows[shorter - 1](block, longer_tiles * (shorter + 1), tiles - longer_tiles, ahead);
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
