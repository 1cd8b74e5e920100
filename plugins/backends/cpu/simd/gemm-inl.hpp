// The matrix product's micro-kernel: a tile of sums that stays in registers for the whole depth.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_GEMM) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM
#undef HEXRUN_CPU_GEMM
#else
#define HEXRUN_CPU_GEMM
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int kTileRows = 6;

/// Six rows of sums, a row of weights and one input fill 16 registers, or 29 of 32.
inline constexpr int kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

template <int TileRows, int Vectors>
class TileSums {
 public:
  HWY_INLINE explicit TileSums(const float* bias) {
    HEXRUN_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums_[row][v] = load(bias + v * kLanes);
      }
    }
  }

  /// Adds the products of element `k` of each input row with one row of weights.
  HWY_INLINE void add(const float* const (&inputs)[TileRows], int64_t k, const float* weights) {
    Vector factors[Vectors];
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      factors[v] = load(weights + v * kLanes);
    }
    HEXRUN_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      const Vector input = splat(inputs[row][k]);
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        sums_[row][v] = hn::MulAdd(input, factors[v], sums_[row][v]);
      }
    }
  }

  /// Only the last vector of a row may be partial: it has `last` columns.
  HWY_INLINE void write(const GemmTile& tile, int64_t column, int64_t last) {
    const auto width = [last](int v) { return v + 1 < Vectors ? kLanes : last; };
    if (const ConstRows residual = tile.residual; residual.data != nullptr) {
      HEXRUN_UNROLL
      for (int row = 0; row < TileRows; ++row) {
        HEXRUN_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const float* from = residual.data + row * residual.stride + column + v * kLanes;
          sums_[row][v] = hn::Add(sums_[row][v], load(from, width(v)));
        }
      }
    }
    const Vector low = splat(tile.bounds.low);
    const Vector high = splat(tile.bounds.high);
    const Rows output = tile.output;
    HEXRUN_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        float* to = output.data + row * output.stride + column + v * kLanes;
        store(clamp(sums_[row][v], low, high), to, width(v));
      }
    }
  }

 private:
  Vector sums_[TileRows][Vectors];
};

/// Returns where the prefetch has got to.
template <int TileRows, int Vectors>
HWY_INLINE const char* gemm_panel(const GemmTile& tile, int64_t panel, int64_t last,
                                  const char* prefetch) {
  constexpr int64_t kWidth = Vectors * kLanes;
  const float* weights = tile.weights + panel * tile.panel_stride + tile.skipped_rows * kWidth;
  const int64_t depth = tile.depth;
  const int64_t prefetch_step = tile.prefetch_step;
  TileSums<TileRows, Vectors> sums(tile.bias + panel * kPanelWidth);
  for (int64_t tap = 0; tap < tile.taps; ++tap) {
    const float* inputs[TileRows];
    HEXRUN_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      inputs[row] = tile.inputs[tap * tile.inputs_per_tap + row] + tile.offsets[tap];
    }
    for (int64_t k = 0; k < depth; ++k) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step;
      sums.add(inputs, k, weights);
      weights += kWidth;
    }
  }
  sums.write(tile, panel * kPanelWidth, last);
  return prefetch;
}

template <int TileRows, int Vectors>
HWY_NOINLINE void gemm_last_panel(const GemmTile& tile, int64_t columns, const char* prefetch) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * kLanes) {
      return gemm_last_panel<TileRows, Vectors - 1>(tile, columns, prefetch);
    }
  }
  gemm_panel<TileRows, Vectors>(tile, tile.extent.columns / kPanelWidth,
                                columns - (Vectors - 1) * kLanes, prefetch);
}

template <int TileRows>
HWY_NOINLINE void gemm_rows(const GemmTile& tile) {
  const char* prefetch = tile.prefetch;
  for (int64_t panel = 0; panel < tile.extent.columns / kPanelWidth; ++panel) {
    prefetch = gemm_panel<TileRows, kPanelVectors>(tile, panel, kLanes, prefetch);
  }
  if (const int64_t columns = tile.extent.columns % kPanelWidth; columns > 0) {
    gemm_last_panel<TileRows, kPanelVectors>(tile, columns, prefetch);
  }
}

template <int TileRows = kTileRows>
void gemm(const GemmTile& tile) {
  if constexpr (TileRows > 1) {
    if (tile.extent.rows < TileRows) {
      return gemm<TileRows - 1>(tile);
    }
  }
  gemm_rows<TileRows>(tile);
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
