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

enum class Arithmetic : uint8_t { kFloats, kPairs, kPairsByVnni };

template <Arithmetic Kind>
HWY_INLINE Vector accumulate(Vector sum, Vector input, Vector weight) {
  if constexpr (Kind == Arithmetic::kFloats) {
    return add_product(sum, input, weight);
  } else if constexpr (Kind == Arithmetic::kPairs) {
    return add_pair_products(sum, input, weight);
  } else {
    return add_pair_products_at_once(sum, input, weight);
  }
}

/// A tile of `Panels` panels side by side. For pairs, its sums are the bits of integers.
template <Arithmetic Kind, int TileRows, int Vectors, int Panels>
class Tile {
 public:
  HWY_INLINE Tile(const GemmBlock& block, int64_t column) {
    const bool starts_at_zero = Kind != Arithmetic::kFloats || block.terms.bias == nullptr;
    HEXRUN_UNROLL
    for (int v = 0; v < kAcross; ++v) {
      const Vector start =
          starts_at_zero ? hn::Zero(kFloats) : load(block.terms.bias + column + v * kLanes);
      HEXRUN_UNROLL
      for (int row = 0; row < TileRows; ++row) {
        sums_[row][v] = start;
      }
    }
  }

  /// Adds the products of element `k` of each input row with one row of each panel.
  HWY_INLINE void add(const float* const (&inputs)[TileRows], int64_t k, const float* weights,
                      int64_t panel_stride) {
    HEXRUN_UNROLL
    for (int panel = 0; panel < Panels; ++panel) {
      Vector factors[Vectors];
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        factors[v] = load(weights + panel * panel_stride + v * kLanes);
      }
      HEXRUN_UNROLL
      for (int row = 0; row < TileRows; ++row) {
        const Vector input = splat(inputs[row][k]);
        HEXRUN_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          Vector& sum = sums_[row][panel * Vectors + v];
          sum = accumulate<Kind>(sum, input, factors[v]);
        }
      }
    }
  }

  /// Only the last vector of a row may be partial: it has `last` columns.
  HWY_INLINE void write(const GemmBlock& block, int64_t first_row, int64_t column, int64_t last) {
    const auto width = [last](int v) { return v + 1 < kAcross ? kLanes : last; };
    if (Kind != Arithmetic::kFloats && block.terms.bias != nullptr) {
      update([&](Vector sum, int, int v) HWY_ATTR {
        const Vector scale =
            hn::Mul(load(block.terms.scales + column + v * kLanes), splat(block.terms.scale));
        return hn::MulAdd(hn::ConvertTo(kFloats, hn::BitCast(kIntegers, sum)), scale,
                          load(block.terms.bias + column + v * kLanes));
      });
    }
    if (const ConstRows residual = block.residual; residual.data != nullptr) {
      const float* from = residual.data + first_row * residual.stride + column;
      update([&](Vector sum, int row, int v) HWY_ATTR {
        return hn::Add(sum, load(from + row * residual.stride + v * kLanes, width(v)));
      });
    }
    if (const float low = block.bounds.low; low > -kInfinity) {
      update([&](Vector sum, int, int) HWY_ATTR { return max_or_second(splat(low), sum); });
    }
    if (const float high = block.bounds.high; high < kInfinity) {
      update([&](Vector sum, int, int) HWY_ATTR { return min_or_second(splat(high), sum); });
    }
    const int64_t stride = block.output.stride;
    float* to = block.output.data + first_row * stride + column;
    update([&](Vector sum, int row, int v) HWY_ATTR {
      store(sum, to + row * stride + v * kLanes, width(v));
      return sum;
    });
  }

 private:
  static constexpr int kAcross = Vectors * Panels;

  template <class Change>
  HWY_INLINE void update(const Change& change) {
    HEXRUN_UNROLL
    for (int i = 0; i < TileRows * kAcross; ++i) {
      Vector& sum = sums_[i / kAcross][i % kAcross];
      sum = change(sum, i / kAcross, i % kAcross);
    }
  }

  Vector sums_[TileRows][kAcross];
};

/// The loop is unrolled, since a core that is shared has few slots for anything but the products.
template <Arithmetic Kind, int TileRows, int Vectors, int Panels = 1>
HWY_INLINE void gemm_tile(const GemmBlock& block, int64_t first_row, int64_t panel, int64_t last,
                          Lookahead& ahead) {
  constexpr int64_t kWidth = Vectors * kLanes;
  const int64_t panel_stride = block.panel_stride;
  const char* fetched = ahead.next;

  const float* weights = block.weights + panel * panel_stride;
  Tile<Kind, TileRows, Vectors, Panels> tile(block, panel * kPanelWidth);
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
    for (; k % kGemmUnroll != 0; ++k, weights += kWidth) {
      tile.add(ends, k, weights, panel_stride);
    }
    for (; k != 0; k += kGemmUnroll, weights += kGemmUnroll * kWidth) {
      HEXRUN_KEEP_IN_REGISTER(k);
      __builtin_prefetch(std::exchange(fetched, fetched + ahead.step), 0, 2);

      HEXRUN_UNROLL
      for (int i = 0; i < kGemmUnroll; ++i) {
        tile.add(ends, k + i, weights + i * kWidth, panel_stride);
      }
    }
  }
  ahead.next = fetched;

  tile.write(block, first_row, panel * kPanelWidth, last);
}

template <Arithmetic Kind, int TileRows, int Vectors>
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
template <Arithmetic Kind, int TileRows>
HWY_NOINLINE void gemm_tiles(const GemmBlock& block, int64_t row, int64_t count, Lookahead& ahead) {
  constexpr int kTogether = TileRows == 1 ? 4 : kTileRows / TileRows;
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
template <Arithmetic Kind>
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
