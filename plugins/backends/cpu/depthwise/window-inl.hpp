// The general micro-kernel of depthwise convolution and pooling, for any window.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_DEPTHWISE_WINDOW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_DEPTHWISE_WINDOW_INL
#undef HEXRUN_CPU_DEPTHWISE_WINDOW_INL
#else
#define HEXRUN_CPU_DEPTHWISE_WINDOW_INL
#endif

#include "cpu/depthwise/kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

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
HWY_INLINE void window_tile(D d, const WindowArgs& args, int64_t pixel, int64_t channel) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  hn::Vec<D> totals[Pixels][Vectors];
  HEXRUN_UNROLL
  for (int i = 0; i < Pixels * Vectors; ++i) {
    totals[i / Vectors][i % Vectors] =
        window_start<Kind>(d, args.bias, channel + i % Vectors * kStep);
  }
  for (int64_t y = 0, plane = 0; y < args.taps.rows;) {
    int64_t source =
        pixel * args.input.stride + y * args.tap_strides.rows + plane * args.channels + channel;
    int64_t tap = (y * args.planes + plane) * args.weights_row_stride + channel;
    if (Kind != WindowKind::kWeightedSum || ++plane == args.planes) {
      plane = 0;
      ++y;
    }
    for (int64_t x = 0; x < args.taps.columns; ++x) {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto weight = window_start<Kind>(d, args.weights, tap + v * kStep);
        HEXRUN_UNROLL
        for (int p = 0; p < Pixels; ++p) {
          const auto input =
              hn::LoadU(d, args.input.data + source + p * args.input.stride + v * kStep);
          totals[p][v] = window_step<Kind>(totals[p][v], input, weight);
        }
      }
      source += args.tap_strides.columns;
      tap += args.channels;
    }
  }
  HEXRUN_UNROLL
  for (int i = 0; i < Pixels * Vectors; ++i) {
    auto result = totals[i / Vectors][i % Vectors];
    if constexpr (Kind == WindowKind::kSum) {
      result = hn::Mul(result, hn::Set(d, args.scale));
    }
    hn::StoreU(clamp(result, hn::Set(d, args.clamp.min), hn::Set(d, args.clamp.max)), d,
               args.output.data + (pixel + i / Vectors) * args.output.stride + channel +
                   i % Vectors * kStep);
  }
}

/// A last, partial vector is moved back to end with the channels, and so does some of them again.
template <WindowKind Kind, int Pixels, int Vectors, class D>
HWY_INLINE void window_pixels(D d, const WindowArgs& args, int64_t pixel) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  int64_t channel = 0;
  for (; channel + Vectors * kStep <= args.channels; channel += Vectors * kStep) {
    window_tile<Kind, Pixels, Vectors>(d, args, pixel, channel);
  }
  for (; channel < args.channels; channel += kStep) {
    window_tile<Kind, Pixels, 1>(d, args, pixel, HWY_MIN(channel, args.channels - kStep));
  }
}

/// The arguments are copied, so that the compiler knows that no store changes them.
template <WindowKind Kind, class D>
HWY_NOINLINE void window_run(D d, const WindowArgs args) {
  constexpr int kPixels = 4;
  int64_t pixel = 0;
  for (; pixel + kPixels <= args.pixels; pixel += kPixels) {
    window_pixels<Kind, kPixels, 2>(d, args, pixel);
  }
  for (; pixel < args.pixels; ++pixel) {
    window_pixels<Kind, 1, 8>(d, args, pixel);
  }
}

/// Pools a single channel whose windows are one or two elements apart, with its pixels across the
/// lanes. Returns the number of pixels done.
template <WindowKind Kind>
HWY_INLINE int64_t pool_along_lanes([[maybe_unused]] const WindowArgs& args) {
  int64_t pixel = 0;
#if HWY_TARGET != HWY_SCALAR
  const int64_t stride = args.input.stride;
  // The pixel after the last one done keeps the loads inside the image.
  for (; (stride == 1 || stride == 2) && pixel + kLanes < args.pixels; pixel += kLanes) {
    Vector total = window_start<Kind>(kFloats, nullptr, 0);
    for (int64_t y = 0; y < args.taps.rows; ++y) {
      const float* from = args.input.data + pixel * stride + y * args.tap_strides.rows;
      for (int64_t x = 0; x < args.taps.columns; ++x, from += args.tap_strides.columns) {
        const Vector input =
            stride == 1 ? load(from) : hn::ConcatEven(kFloats, load(from + kLanes), load(from));
        total = window_step<Kind>(total, input, input);
      }
    }
    store(clamp(hn::Mul(total, splat(args.scale)), splat(args.clamp.min), splat(args.clamp.max)),
          args.output.data + pixel);
  }
#endif
  return pixel;
}

/// Takes the widest vector that the channels fill.
template <WindowKind Kind>
void window(const WindowArgs& args) {
  const hn::CappedTag<float, 4> narrow;
  if (args.channels >= kLanes) {
    window_run<Kind>(kFloats, args);
  } else if (args.channels >= static_cast<int64_t>(hn::MaxLanes(narrow))) {
    window_run<Kind>(narrow, args);
  } else {
    WindowArgs rest = args;
    if (Kind != WindowKind::kWeightedSum && args.channels == 1 && args.output.stride == 1) {
      const int64_t done = pool_along_lanes<Kind>(rest);
      rest.pixels -= done;
      rest.input.data += done * args.input.stride;
      rest.output.data += done;
    }
    window_run<Kind>(hn::CappedTag<float, 1>(), rest);
  }
}

inline constexpr auto kWindowRows = std::to_array<WindowRow>({
    {WindowKind::kWeightedSum, window<WindowKind::kWeightedSum>},
    {WindowKind::kSum, window<WindowKind::kSum>},
    {WindowKind::kMax, window<WindowKind::kMax>},
});

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
