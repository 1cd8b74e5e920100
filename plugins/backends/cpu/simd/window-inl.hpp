// The micro-kernel of depthwise convolution and pooling, with channels across the lanes.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_WINDOW) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_WINDOW
#undef HEXRUN_CPU_WINDOW
#else
#define HEXRUN_CPU_WINDOW
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

template <WindowKind Kind, class D>
HWY_INLINE hn::Vec<D> window_start(D d, const float* bias, int64_t channel) {
  if constexpr (Kind == WindowKind::kWeightedSum) {
    return hn::LoadU(d, bias + channel);
  } else {
    return hn::Set(d, Kind == WindowKind::kMax ? -kInfinity : 0.0F);
  }
}

template <WindowKind Kind, class V>
HWY_INLINE V window_step(V total, V input, V weight) {
  if constexpr (Kind == WindowKind::kWeightedSum) {
    return hn::MulAdd(input, weight, total);
  } else if constexpr (Kind == WindowKind::kSum) {
    return hn::Add(total, input);
  } else {
    return max_or_second(input, total);
  }
}

template <WindowKind Kind, int Pixels, int Vectors, class D>
HWY_INLINE void window_tile(D d, const WindowRun& run, int64_t pixel, int64_t channel) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  hn::Vec<D> totals[Pixels][Vectors];
  HEXRUN_UNROLL
  for (int i = 0; i < Pixels * Vectors; ++i) {
    totals[i / Vectors][i % Vectors] =
        window_start<Kind>(d, run.bias, channel + i % Vectors * kStep);
  }
  for (int64_t y = 0; y < run.taps.rows; ++y) {
    int64_t cell = pixel * run.input.stride + y * run.tap_steps.rows + channel;
    int64_t tap = y * run.weights_row_stride + channel;
    for (int64_t x = 0; x < run.taps.columns; ++x) {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto weight = window_start<Kind>(d, run.weights, tap + v * kStep);
        HEXRUN_UNROLL
        for (int p = 0; p < Pixels; ++p) {
          const auto input = hn::LoadU(d, run.input.data + cell + p * run.input.stride + v * kStep);
          totals[p][v] = window_step<Kind>(totals[p][v], input, weight);
        }
      }
      cell += run.tap_steps.columns;
      tap += run.channels;
    }
  }
  HEXRUN_UNROLL
  for (int i = 0; i < Pixels * Vectors; ++i) {
    auto result = totals[i / Vectors][i % Vectors];
    if constexpr (Kind == WindowKind::kSum) {
      result = hn::Mul(result, hn::Set(d, run.scale));
    }
    hn::StoreU(clamp(result, hn::Set(d, run.bounds.low), hn::Set(d, run.bounds.high)), d,
               run.output.data + (pixel + i / Vectors) * run.output.stride + channel +
                   i % Vectors * kStep);
  }
}

/// A last, partial vector is moved back to end with the channels, and so does some of them again.
template <WindowKind Kind, int Pixels, int Vectors, class D>
HWY_INLINE void window_pixels(D d, const WindowRun& run, int64_t pixel) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  int64_t channel = 0;
  for (; channel + Vectors * kStep <= run.channels; channel += Vectors * kStep) {
    window_tile<Kind, Pixels, Vectors>(d, run, pixel, channel);
  }
  for (; channel < run.channels; channel += kStep) {
    window_tile<Kind, Pixels, 1>(d, run, pixel, HWY_MIN(channel, run.channels - kStep));
  }
}

/// The run is copied, so that the compiler knows that no store changes it.
template <WindowKind Kind, class D>
HWY_NOINLINE void window_run(D d, const WindowRun run) {
  constexpr int kPixels = 4;
  int64_t pixel = 0;
  for (; pixel + kPixels <= run.pixels; pixel += kPixels) {
    window_pixels<Kind, kPixels, 2>(d, run, pixel);
  }
  for (; pixel < run.pixels; ++pixel) {
    window_pixels<Kind, 1, 8>(d, run, pixel);
  }
}

template <class D>
void window_of_kind(D d, const WindowRun& run) {
  switch (run.kind) {
    case WindowKind::kWeightedSum:
      return window_run<WindowKind::kWeightedSum>(d, run);
    case WindowKind::kSum:
      return window_run<WindowKind::kSum>(d, run);
    case WindowKind::kMax:
      return window_run<WindowKind::kMax>(d, run);
  }
}

inline void window(const WindowRun& run) {
  const hn::CappedTag<float, 4> few;
  if (run.channels >= kLanes) {
    window_of_kind(kFloats, run);
  } else if (run.channels >= static_cast<int64_t>(hn::MaxLanes(few))) {
    window_of_kind(few, run);
  } else {
    window_of_kind(hn::CappedTag<float, 1>(), run);
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
