// The micro-kernels that turn floats into quantised bytes, and back.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_BYTES) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_BYTES
#undef HEXRUN_CPU_BYTES
#else
#define HEXRUN_CPU_BYTES
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr hn::Rebind<uint8_t, Floats> kBytes;

/// Loads `count` bytes, at most a vector's lanes, each into a lane.
HWY_INLINE IntegerVector load_bytes(const uint8_t* from, int64_t count, uint8_t flip) {
  uint8_t part[kLanes] = {};
  if (HWY_UNLIKELY(count < kLanes)) {
    copy_part(from, part, count);
    from = part;
  }
  return hn::PromoteTo(kIntegers, hn::Xor(hn::LoadU(kBytes, from), hn::Set(kBytes, flip)));
}

/// Saturates each lane.
HWY_INLINE void store_bytes(IntegerVector v, uint8_t* to, int64_t count, uint8_t flip) {
  const auto bytes = hn::Xor(hn::DemoteTo(kBytes, v), hn::Set(kBytes, flip));
  if (HWY_LIKELY(count >= kLanes)) {
    hn::StoreU(bytes, kBytes, to);
    return;
  }
  uint8_t part[kLanes];
  hn::StoreU(bytes, kBytes, part);
  copy_part(part, to, count);
}

/// It divides, since the product with a reciprocal would round some halves the other way.
inline void quantize(Quantization to, Extent extent, ConstRows input, ByteRows output) {
  // A float of this size has no fraction, so adding it rounds, and leaves the integer in its bits.
  const Vector rounder = splat(0x1.8p23F);
  const IntegerVector offset =
      hn::Sub(hn::Set(kIntegers, to.zero), hn::BitCast(kIntegers, rounder));
  const Vector low = splat(-255);
  const Vector high = splat(255);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    uint8_t* bytes = output.data + row * output.stride;
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      const int64_t left = extent.columns - i;
      const Vector steps = hn::Div(load(from + i, left), splat(to.scale));
      const Vector whole = hn::Add(min_or_second(max_or_second(steps, low), high), rounder);
      store_bytes(hn::Add(hn::BitCast(kIntegers, whole), offset), bytes + i, left, to.flip);
    }
  }
}

inline void dequantize(Quantization from, Extent extent, ConstByteRows input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* bytes = input.data + row * input.stride;
    float* to = output.data + row * output.stride;
    for (int64_t i = 0; i < extent.columns; i += kLanes) {
      const int64_t left = extent.columns - i;
      const IntegerVector steps =
          hn::Sub(load_bytes(bytes + i, left, from.flip), hn::Set(kIntegers, from.zero));
      store(hn::Mul(hn::ConvertTo(kFloats, steps), splat(from.scale)), to + i, left);
    }
  }
}

inline void widen(Quantization from, Extent extent, ConstByteRows input, RowsOf<int16_t> output) {
  const hn::ScalableTag<int16_t> halves;
  const hn::Rebind<uint8_t, decltype(halves)> bytes;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(halves));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* source = input.data + row * input.stride;
    int16_t* to = output.data + row * output.stride;
    int64_t i = 0;
    for (; i + kStep <= extent.columns; i += kStep) {
      const auto wide =
          hn::PromoteTo(halves, hn::Xor(hn::LoadU(bytes, source + i), hn::Set(bytes, from.flip)));
      hn::StoreU(hn::Sub(wide, hn::Set(halves, static_cast<int16_t>(from.zero))), halves, to + i);
    }
    for (; i < extent.columns; ++i) {
      to[i] = static_cast<int16_t>((source[i] ^ from.flip) - from.zero);
    }
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
