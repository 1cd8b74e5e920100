// The micro-kernel of the common depthwise convolutions, of widths 3, 5 and 7 at strides 1 and 2.
//
// A tile is 8 pixels of one output row, by a vector of channels. For each row of taps, the weights
// stay in registers, and each input pixel is loaded once and added to every output that reads it.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_DEPTHWISE_DEPTHWISE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_DEPTHWISE_DEPTHWISE_INL
#undef HEXRUN_CPU_DEPTHWISE_DEPTHWISE_INL
#else
#define HEXRUN_CPU_DEPTHWISE_DEPTHWISE_INL
#endif

#include "cpu/depthwise/byte_window-inl.hpp"
#include "cpu/depthwise/window-inl.hpp"
#include "cpu/quantization/requantize-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int kDepthwisePixels = 8;

/// With NEON's 32 narrow registers, a tile is two vectors deep, which halves its address
/// arithmetic.
inline constexpr int kDepthwiseVectors = HWY_TARGET == HWY_NEON ? 2 : 1;

template <int Vectors>
HWY_INLINE void clamp_sums(const Clamp& limits, Vector (&sums)[kDepthwisePixels * Vectors]) {
  if (const float low = limits.min; low > -kInfinity) {
    HEXRUN_UNROLL
    for (Vector& sum : sums) {
      sum = at_least(splat(low), sum);
    }
  }
  if (const float high = limits.max; high < kInfinity) {
    HEXRUN_UNROLL
    for (Vector& sum : sums) {
      sum = at_most(splat(high), sum);
    }
  }
}

template <bool AtEdge, int Vectors>
HWY_INLINE void requantize_sums(const DepthwiseArgs& args,
                                const Vector (&sums)[kDepthwisePixels * Vectors], int64_t pixel,
                                int64_t channel) {
  const Requantization to = *args.requantization;
  HEXRUN_UNROLL
  for (int v = 0; v < Vectors; ++v, channel += kLanes) {
    const Requantizer requantizer(
        to, hn::Mul(load(args.weight_scales + channel), splat(args.input_scale)),
        load(args.bias + channel));
    uint8_t* bytes = static_cast<uint8_t*>(args.output.data) + pixel * args.output.stride + channel;
    const auto sum_at = [&](int p) HWY_ATTR HEXRUN_INLINE_LAMBDA { return sums[p * Vectors + v]; };
    if (!AtEdge || pixel + kDepthwisePixels <= args.pixels) {
      requantizer.store<kDepthwisePixels>(sum_at, {bytes, args.output.stride}, kLanes);
      continue;
    }
    HEXRUN_UNROLL
    for (int p = 0; p < kDepthwisePixels; ++p) {
      if (pixel + p < args.pixels) {
        store_bytes(requantizer(sum_at(p)), bytes + p * args.output.stride, kLanes);
      }
    }
  }
}

HWY_INLINE Vector load_input(const float* from, IntegerVector /*zero_point*/) { return load(from); }

HWY_INLINE Vector load_input(const uint8_t* from, IntegerVector zero_point) {
  const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Floats>(), from);
  return hn::ConvertTo(kFloats, hn::Sub(hn::PromoteTo(kIntegers, bytes), zero_point));
}

/// Bit j of `inside` says whether the tile's input column j is in the image.
template <class Input, int Width, int Stride, bool AtEdge, int Vectors>
HWY_INLINE void depthwise_tile(const DepthwiseArgs& args, const Clamp& limits, int64_t pixel,
                               uint32_t inside, int64_t channel) {
  constexpr bool kIsFloat = std::is_same_v<Input, float>;
  const IntegerVector zero_point = hn::Set(kIntegers, args.input_zero_point);
  Vector sums[kDepthwisePixels * Vectors];
  HEXRUN_UNROLL
  for (int i = 0; i < kDepthwisePixels * Vectors; ++i) {
    sums[i] = kIsFloat ? load(args.bias + channel + i % Vectors * kLanes) : hn::Zero(kFloats);
  }
  const Input* corner = static_cast<const Input*>(args.input.data) +
                        (pixel * Stride - args.pad_begin) * args.input.stride + channel;
  const float* next_weight = args.weights + channel;
  const int64_t planes_end = args.planes * args.channels;
  for (int64_t y = 0, plane = 0; y < args.tap_rows;) {
    Vector weights[Width][Vectors];
    HEXRUN_UNROLL
    for (int tap = 0; tap < Width; ++tap, next_weight += args.channels) {
      HEXRUN_KEEP_IN_REGISTER(next_weight);
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        weights[tap][v] = load(next_weight + v * kLanes);
      }
    }
    const Input* source = corner + plane;
    if (plane += args.channels; plane == planes_end) {
      plane = 0;
      ++y;
      corner += args.input_row_stride;
    }
    HEXRUN_UNROLL
    for (int j = 0; j < (kDepthwisePixels - 1) * Stride + Width; ++j, source += args.input.stride) {
      HEXRUN_KEEP_IN_REGISTER(source);
      if (AtEdge && (inside >> j & 1) == 0) {
        continue;
      }
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vector input = load_input(source + v * kLanes, zero_point);
        HEXRUN_UNROLL
        for (int tap = j % Stride; tap < Width; tap += Stride) {
          if (const int p = (j - tap) / Stride; p >= 0 && p < kDepthwisePixels) {
            sums[p * Vectors + v] = multiply_add(sums[p * Vectors + v], input, weights[tap][v]);
          }
        }
      }
    }
  }
  if (!kIsFloat && args.requantization != nullptr) {
    return requantize_sums<AtEdge, Vectors>(args, sums, pixel, channel);
  }
  HEXRUN_UNROLL
  for (int i = 0; !kIsFloat && i < kDepthwisePixels * Vectors; ++i) {
    const int64_t first = channel + i % Vectors * kLanes;
    sums[i] =
        hn::MulAdd(sums[i], hn::Mul(load(args.weight_scales + first), splat(args.input_scale)),
                   load(args.bias + first));
  }
  clamp_sums<Vectors>(limits, sums);
  float* to = static_cast<float*>(args.output.data) + pixel * args.output.stride + channel;
  HEXRUN_UNROLL
  for (int p = 0; p < kDepthwisePixels; ++p, to += args.output.stride) {
    HEXRUN_KEEP_IN_REGISTER(to);
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if (!AtEdge || pixel + p < args.pixels) {
        store(sums[p * Vectors + v], to + v * kLanes);
      }
    }
  }
}

/// A last, partial vector is moved back to end with the channels, and so does some of them again.
/// The arguments are copied, so that the compiler knows that no store changes them. The clamp is
/// not, or the compiler would keep it in registers that the tile needs.
template <class Input, int Width, int Stride, bool AtEdge>
HWY_NOINLINE void depthwise_pixels(const DepthwiseArgs& given, int64_t pixel, uint32_t inside) {
  const DepthwiseArgs args = given;
  constexpr int kVectors = Width <= 5 ? kDepthwiseVectors : 1;
  int64_t channel = 0;
  for (; kVectors > 1 && channel + kVectors * kLanes <= args.channels;
       channel += kVectors * kLanes) {
    depthwise_tile<Input, Width, Stride, AtEdge, kVectors>(args, given.clamp, pixel, inside,
                                                           channel);
  }
  for (; channel < args.channels; channel += kLanes) {
    depthwise_tile<Input, Width, Stride, AtEdge, 1>(args, given.clamp, pixel, inside,
                                                    HWY_MIN(channel, args.channels - kLanes));
  }
}

template <class Input, int Width, int Stride>
void depthwise_row(const DepthwiseArgs& args) {
  static constexpr int64_t kSpan = (kDepthwisePixels - 1) * Stride + Width;
  const auto bits_below = [](int64_t count) {
    return (1U << std::clamp<int64_t>(count, 0, kSpan)) - 1;
  };
  for (int64_t pixel = 0; pixel < args.pixels; pixel += kDepthwisePixels) {
    const int64_t first = pixel * Stride - args.pad_begin;
    const uint32_t inside = bits_below(args.input_width - first) & ~bits_below(-first);
    if (inside == bits_below(kSpan) && pixel + kDepthwisePixels <= args.pixels) {
      depthwise_pixels<Input, Width, Stride, !kHasInteriorForms>(args, pixel, inside);
    } else {
      depthwise_pixels<Input, Width, Stride, true>(args, pixel, inside);
    }
  }
}

template <int Width, int Stride>
inline constexpr DepthwiseRow kDepthwiseRow{Width, Stride, depthwise_row<float, Width, Stride>,
                                            depthwise_row<uint8_t, Width, Stride>};

inline constexpr std::array kDepthwiseRows{kDepthwiseRow<3, 1>, kDepthwiseRow<3, 2>,
                                           kDepthwiseRow<5, 1>, kDepthwiseRow<5, 2>,
                                           kDepthwiseRow<7, 1>, kDepthwiseRow<7, 2>};

extern constexpr DepthwiseKernels kDepthwiseKernels{kDepthwiseRows, kWindowRows, max_of_bytes,
                                                    average_of_bytes};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
