// The micro-kernel of interpolation, with the columns across the lanes of a vector.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_SAMPLING_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_SAMPLING_KERNELS_INL
#undef HEXRUN_CPU_SAMPLING_KERNELS_INL
#else
#define HEXRUN_CPU_SAMPLING_KERNELS_INL
#endif

#include <span>

#include "cpu/runtime/cancellation.hpp"
#include "cpu/sampling/kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// A float sum of more taps would drift.
inline constexpr size_t kMaxFloatTaps = 1024;

/// There is at least one tap.
template <class Sum>
HWY_INLINE float blend_element(std::span<const WeightedTap> taps, const float* input) {
  Sum sum = Sum{taps[0].weight} * input[taps[0].offset];
  for (const WeightedTap& tap : taps.subspan(1)) {
    sum += Sum{tap.weight} * input[tap.offset];
  }
  return static_cast<float>(sum);
}

template <int Vectors>
HWY_INLINE void blend_vectors(std::span<const WeightedTap> taps, const float* input,
                              float* output) {
  Vector sums[Vectors];
  HEXRUN_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    sums[v] = hn::Mul(splat(taps[0].weight), load(input + taps[0].offset + v * kLanes));
  }
  for (const WeightedTap& tap : taps.subspan(1)) {
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[v] = hn::MulAdd(splat(tap.weight), load(input + tap.offset + v * kLanes), sums[v]);
    }
  }
  HEXRUN_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    store(sums[v], output + v * kLanes);
  }
}

/// A last, partial vector is moved back to end with the columns, and so does some of them again.
HWY_INLINE void blend_row(std::span<const WeightedTap> taps, int64_t columns, const float* input,
                          float* output) {
  int64_t i = 0;
  for (; i + 8 * kLanes <= columns; i += 8 * kLanes) {
    blend_vectors<8>(taps, input + i, output + i);
  }
  for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
    blend_vectors<4>(taps, input + i, output + i);
  }
  for (; i < columns; i += kLanes) {
    const int64_t first = HWY_MIN(i, columns - kLanes);
    blend_vectors<1>(taps, input + first, output + first);
  }
}

inline void blend(Extent extent, SparseRows weights, const float* input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const std::span taps(weights.taps + weights.starts[row],
                         weights.taps + weights.starts[row + 1]);
    float* to = output.data + row * output.stride;
    if (HWY_UNLIKELY(taps.empty() || taps.size() > kMaxFloatTaps)) {
      for (int64_t i = 0; i < extent.columns; ++i) {
        to[i] = taps.empty() ? 0 : blend_element<double>(taps, input + i);
        poll_cancellation(std::ssize(taps));
      }
    } else if (extent.columns >= kLanes) {
      blend_row(taps, extent.columns, input, to);
    } else {
      for (int64_t i = 0; i < extent.columns; ++i) {
        to[i] = blend_element<float>(taps, input + i);
      }
    }
  }
}

extern constexpr SamplingKernels kSamplingKernels{blend};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
