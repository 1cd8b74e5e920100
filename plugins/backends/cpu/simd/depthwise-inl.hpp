// The micro-kernel of the common depthwise convolutions, which loads each input once for a tile.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_DEPTHWISE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_DEPTHWISE
#undef HEXRUN_CPU_DEPTHWISE
#else
#define HEXRUN_CPU_DEPTHWISE
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int kDepthwisePixels = 8;

/// With NEON's 32 narrow registers, a tile is two vectors deep, which halves its address
/// arithmetic.
inline constexpr int kDepthwiseVectors = HWY_TARGET == HWY_NEON ? 2 : 1;

template <int Vectors>
HWY_INLINE void bound_sums(const Bounds& bounds, Vector (&sums)[kDepthwisePixels * Vectors]) {
  if (const float low = bounds.low; low > -kInfinity) {
    HEXRUN_UNROLL
    for (Vector& sum : sums) {
      sum = at_least(splat(low), sum);
    }
  }
  if (const float high = bounds.high; high < kInfinity) {
    HEXRUN_UNROLL
    for (Vector& sum : sums) {
      sum = at_most(splat(high), sum);
    }
  }
}

/// Bit j of `inside` says whether the tile's input column j is in the image.
template <int Width, int Stride, bool AtEdge, int Vectors>
HWY_INLINE void depthwise_tile(const DepthwiseRow& row, const Bounds& bounds, int64_t pixel,
                               uint32_t inside, int64_t channel) {
  Vector sums[kDepthwisePixels * Vectors];
  HEXRUN_UNROLL
  for (int i = 0; i < kDepthwisePixels * Vectors; ++i) {
    sums[i] = load(row.bias + channel + i % Vectors * kLanes);
  }
  const float* corner = row.input.data + (pixel * Stride - row.before) * row.input.stride + channel;
  const float* next_weight = row.weights + channel;
  for (int64_t y = 0; y < row.taps_down; ++y, corner += row.input_row_step) {
    Vector weights[Width][Vectors];
    HEXRUN_UNROLL
    for (int tap = 0; tap < Width; ++tap, next_weight += row.channels) {
      HEXRUN_KEEP_IN_REGISTER(next_weight);
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        weights[tap][v] = load(next_weight + v * kLanes);
      }
    }
    const float* cell = corner;
    HEXRUN_UNROLL
    for (int j = 0; j < (kDepthwisePixels - 1) * Stride + Width; ++j, cell += row.input.stride) {
      HEXRUN_KEEP_IN_REGISTER(cell);
      if (AtEdge && (inside >> j & 1) == 0) {
        continue;
      }
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vector input = load(cell + v * kLanes);
        HEXRUN_UNROLL
        for (int tap = j % Stride; tap < Width; tap += Stride) {
          if (const int p = (j - tap) / Stride; p >= 0 && p < kDepthwisePixels) {
            sums[p * Vectors + v] = add_product(sums[p * Vectors + v], input, weights[tap][v]);
          }
        }
      }
    }
  }
  bound_sums<Vectors>(bounds, sums);
  float* to = row.output.data + pixel * row.output.stride + channel;
  HEXRUN_UNROLL
  for (int p = 0; p < kDepthwisePixels; ++p, to += row.output.stride) {
    HEXRUN_KEEP_IN_REGISTER(to);
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (!AtEdge || pixel + p < row.pixels) {
        store(sums[p * Vectors + v], to + v * kLanes);
      }
    }
  }
}

/// A last, partial vector is moved back to end with the channels, and so does some of them again.
/// The row is copied, so that the compiler knows that no store changes it. The bounds are not, or
/// it would keep them in registers that the tile needs.
template <int Width, int Stride, bool AtEdge>
HWY_NOINLINE void depthwise_pixels(const DepthwiseRow& given, int64_t pixel, uint32_t inside) {
  const DepthwiseRow row = given;
  constexpr int kVectors = Width <= 5 ? kDepthwiseVectors : 1;
  int64_t channel = 0;
  for (; kVectors > 1 && channel + kVectors * kLanes <= row.channels;
       channel += kVectors * kLanes) {
    depthwise_tile<Width, Stride, AtEdge, kVectors>(row, given.bounds, pixel, inside, channel);
  }
  for (; channel < row.channels; channel += kLanes) {
    depthwise_tile<Width, Stride, AtEdge, 1>(row, given.bounds, pixel, inside,
                                             HWY_MIN(channel, row.channels - kLanes));
  }
}

template <int Width, int Stride>
void depthwise_row(const DepthwiseRow& row) {
  static constexpr int64_t kSpan = (kDepthwisePixels - 1) * Stride + Width;
  const auto bits_below = [](int64_t count) {
    return (1U << std::clamp<int64_t>(count, 0, kSpan)) - 1;
  };
  for (int64_t pixel = 0; pixel < row.pixels; pixel += kDepthwisePixels) {
    const int64_t first = pixel * Stride - row.before;
    const uint32_t inside = bits_below(row.input_width - first) & ~bits_below(-first);
    if (inside == bits_below(kSpan) && pixel + kDepthwisePixels <= row.pixels) {
      depthwise_pixels<Width, Stride, false>(row, pixel, inside);
    } else {
      depthwise_pixels<Width, Stride, true>(row, pixel, inside);
    }
  }
}

inline constexpr std::array<DepthwiseKernel, 6> kDepthwiseKernels{{
    {3, 1, depthwise_row<3, 1>},
    {3, 2, depthwise_row<3, 2>},
    {5, 1, depthwise_row<5, 1>},
    {5, 2, depthwise_row<5, 2>},
    {7, 1, depthwise_row<7, 1>},
    {7, 2, depthwise_row<7, 2>},
}};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
