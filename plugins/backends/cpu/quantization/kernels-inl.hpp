// The micro-kernels of quantisation and dequantisation.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_QUANTIZATION_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_QUANTIZATION_KERNELS_INL
#undef HEXRUN_CPU_QUANTIZATION_KERNELS_INL
#else
#define HEXRUN_CPU_QUANTIZATION_KERNELS_INL
#endif

#include "cpu/quantization/requantize-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Loads `count` bytes, at most a vector's lanes, each into a lane.
HWY_INLINE IntegerVector load_bytes(const uint8_t* from, int64_t count, uint8_t flip) {
  uint8_t part[kLanes] = {};
  if (HWY_UNLIKELY(count < kLanes)) {
    copy_part(from, part, count);
    from = part;
  }
  return hn::PromoteTo(kIntegers, hn::Xor(hn::LoadU(kBytes, from), hn::Set(kBytes, flip)));
}

/// Stores four vectors of integers as bytes, which saturates them.
HWY_INLINE void store_saturated(const IntegerVector (&whole)[4], uint8_t flip, uint8_t* to) {
#if HWY_TARGET == HWY_AVX2
  const __m256i shuffled = _mm256_packus_epi16(_mm256_packs_epi32(whole[0].raw, whole[1].raw),
                                               _mm256_packs_epi32(whole[2].raw, whole[3].raw));
  const __m256i bytes =
      _mm256_permutevar8x32_epi32(shuffled, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm256_xor_si256(bytes, _mm256_set1_epi8(static_cast<char>(flip))));
#else
  HEXRUN_UNROLL
  for (int v = 0; v < 4; ++v) {
    hn::StoreU(hn::Xor(hn::DemoteTo(kBytes, whole[v]), hn::Set(kBytes, flip)), kBytes,
               to + v * kLanes);
  }
#endif
}

inline void quantize(ByteQuantization to, Extent extent, ConstRows input, ByteRows output) {
  // A float of this size has no fraction, so adding it rounds, and leaves the integer in its bits.
  const Vector rounder = splat(0x1.8p23F);
  const IntegerVector offset =
      hn::Sub(hn::Set(kIntegers, to.zero), hn::BitCast(kIntegers, rounder));
  const Vector low = splat(static_cast<float>(-to.zero));
  const Vector high = splat(static_cast<float>(255 - to.zero));
  const auto whole = [&](Vector x) HWY_ATTR HEXRUN_INLINE_LAMBDA {
    return hn::Add(
        hn::BitCast(kIntegers,
                    hn::Add(divide_and_saturate(x, splat(to.scale), low, high), rounder)),
        offset);
  };
  if (input.stride == extent.columns && output.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    uint8_t* bytes = output.data + row * output.stride;
    int64_t i = 0;
    for (; i + 4 * kLanes <= extent.columns; i += 4 * kLanes) {
      store_saturated({whole(load(from + i)), whole(load(from + i + kLanes)),
                       whole(load(from + i + 2 * kLanes)), whole(load(from + i + 3 * kLanes))},
                      to.sign_flip, bytes + i);
    }
    for (; i < extent.columns; i += kLanes) {
      const int64_t count = extent.columns - i;
      store_bytes(hn::Xor(whole(load(from + i, count)), hn::Set(kIntegers, to.sign_flip)),
                  bytes + i, count);
    }
  }
}

inline void dequantize(ByteQuantization from, Extent extent, ConstByteRows input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* bytes = input.data + row * input.stride;
    fill_row(
        output.data + row * output.stride, extent.columns, [=](int64_t i, int64_t count) HWY_ATTR {
          const IntegerVector steps =
              hn::Sub(load_bytes(bytes + i, count, from.sign_flip), hn::Set(kIntegers, from.zero));
          return hn::Mul(hn::ConvertTo(kFloats, steps), splat(from.scale));
        });
  }
}

inline void to_int16(ByteQuantization from, Extent extent, ConstByteRows input,
                     RowsOf<int16_t> output) {
  const hn::ScalableTag<int16_t> shorts;
  const hn::Rebind<uint8_t, decltype(shorts)> bytes;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(shorts));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* source = input.data + row * input.stride;
    int16_t* to = output.data + row * output.stride;
    int64_t i = 0;
    for (; i + kStep <= extent.columns; i += kStep) {
      const auto wide = hn::PromoteTo(
          shorts, hn::Xor(hn::LoadU(bytes, source + i), hn::Set(bytes, from.sign_flip)));
      hn::StoreU(hn::Sub(wide, hn::Set(shorts, static_cast<int16_t>(from.zero))), shorts, to + i);
    }
    for (; i < extent.columns; ++i) {
      to[i] = static_cast<int16_t>((source[i] ^ from.sign_flip) - from.zero);
    }
  }
}

inline void flip_bytes(uint8_t flip, Extent extent, ConstByteRows input, ByteRows output) {
  const hn::ScalableTag<uint8_t> bytes;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(bytes));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = input.data + row * input.stride;
    uint8_t* to = output.data + row * output.stride;
    int64_t i = 0;
    for (; i + kStep <= extent.columns; i += kStep) {
      hn::StoreU(hn::Xor(hn::LoadU(bytes, from + i), hn::Set(bytes, flip)), bytes, to + i);
    }
    for (; i < extent.columns; ++i) {
      to[i] = from[i] ^ flip;
    }
  }
}

extern constexpr QuantizationKernels kQuantizationKernels{quantize, dequantize, to_int16,
                                                          flip_bytes};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
