// The micro-kernels of sums and extremes.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_REDUCE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_REDUCE
#undef HEXRUN_CPU_REDUCE
#else
#define HEXRUN_CPU_REDUCE
#endif

#include <array>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int64_t kLongestChain = 64;

/// Halving passes once through each range from this many rows to twice as many.
HWY_INLINE void pace_halving(int64_t rows, int64_t columns) {
  constexpr int64_t kPacedRows = 4096;
  if (HWY_UNLIKELY(rows >= kPacedRows && rows < 2 * kPacedRows)) {
    pace(rows * columns);
  }
}

template <Reduction Kind>
HWY_INLINE Vector neutral() {
  if constexpr (Kind == Reduction::kSum) {
    return hn::Zero(kFloats);
  }
  return splat(Kind == Reduction::kMax ? -kInfinity : kInfinity);
}

template <Reduction Kind>
HWY_INLINE Vector combine(Vector a, Vector b) {
  if constexpr (Kind == Reduction::kSum) {
    return hn::Add(a, b);
  }
  return Kind == Reduction::kMax ? maximum(a, b) : minimum(a, b);
}

/// Combines the first `width` floats of each row. Long sums are halved, so that their error grows
/// with the logarithm of their length.
template <Reduction Kind>
Vector combine_rows(ConstRows input, int64_t rows, int64_t width) {
  if (rows > kLongestChain) {
    pace_halving(rows, kLanes);
    const int64_t half = rows / 2;
    const ConstRows rest{input.data + half * input.stride, input.stride};
    return combine<Kind>(combine_rows<Kind>(input, half, width),
                         combine_rows<Kind>(rest, rows - half, width));
  }
  Vector total = neutral<Kind>();
  for (int64_t row = 0; row < rows; ++row) {
    total = combine<Kind>(total, load(input.data + row * input.stride, width));
  }
  return total;
}

/// Rows are halved until the cache holds them, since they are read a vector's width at a time.
template <Reduction Kind>
void reduce_each_column(Extent extent, ConstRows input, float scale, float* output) {
  HWY_ALIGN float rest[kReducedColumns];
  const int64_t half = extent.rows > kLongestChain ? extent.rows / 2 : 0;
  if (half > 0) {
    pace_halving(extent.rows, extent.columns);
    reduce_each_column<Kind>({half, extent.columns}, input, 1, output);
    reduce_each_column<Kind>({extent.rows - half, extent.columns},
                             {input.data + half * input.stride, input.stride}, 1, rest);
  }
  fill_row(output, extent.columns, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vector total =
        half > 0 ? combine<Kind>(load(output + i, count), load(rest + i, count))
                 : combine_rows<Kind>({input.data + i, input.stride}, extent.rows, count);
    return hn::Mul(total, splat(scale));
  });
}

template <Reduction Kind>
void reduce_each_row(Extent extent, ConstRows input, float scale, float* output) {
  const int64_t vectors = extent.columns / kLanes;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    HWY_ALIGN float lanes[kLanes];
    store(combine_rows<Kind>({from, kLanes}, vectors, kLanes), lanes);
    Vector total = neutral<Kind>();
    for (const float lane : lanes) {
      total = combine<Kind>(total, splat(lane));
    }
    for (int64_t i = vectors * kLanes; i < extent.columns; ++i) {
      total = combine<Kind>(total, splat(from[i]));
    }
    output[row] = hn::GetLane(total) * scale;
  }
}

inline void reduce_rows(Reduction kind, Extent extent, ConstRows input, float scale,
                        float* output) {
  using enum Reduction;
  constexpr std::array kByKind{reduce_each_row<kSum>, reduce_each_row<kMax>, reduce_each_row<kMin>};
  kByKind[static_cast<size_t>(kind)](extent, input, scale, output);
}

inline void reduce_columns(Reduction kind, Extent extent, ConstRows input, float scale,
                           float* output) {
  using enum Reduction;
  constexpr std::array kByKind{reduce_each_column<kSum>, reduce_each_column<kMax>,
                               reduce_each_column<kMin>};
  kByKind[static_cast<size_t>(kind)](extent, input, scale, output);
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
