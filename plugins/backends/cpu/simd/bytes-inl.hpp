// The micro-kernels that turn floats into quantised bytes, and back.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_BYTES) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_BYTES
#undef HEXRUN_CPU_BYTES
#else
#define HEXRUN_CPU_BYTES
#endif

#include "cpu/simd/functions-inl.hpp"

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

/// Keeps the low byte of each lane.
HWY_INLINE void store_bytes(IntegerVector v, uint8_t* to, int64_t count) {
  const auto bytes = hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), v));
  if (HWY_LIKELY(count >= kLanes)) {
    hn::StoreU(bytes, kBytes, to);
    return;
  }
  uint8_t part[kLanes];
  hn::StoreU(bytes, kBytes, part);
  copy_part(part, to, count);
}

inline void quantize(Quantization to, Extent extent, ConstRows input, ByteRows output) {
  // A float of this size has no fraction, so adding it rounds, and leaves the integer in its bits.
  const Vector rounder = splat(0x1.8p23F);
  const IntegerVector offset =
      hn::Sub(hn::Set(kIntegers, to.zero + to.flip), hn::BitCast(kIntegers, rounder));
  const Vector low = splat(static_cast<float>(-to.zero));
  const Vector high = splat(static_cast<float>(255 - to.zero));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    uint8_t* bytes = output.data + row * output.stride;
    for_each_vector(extent.columns, [=](int64_t i, int64_t count) HWY_ATTR {
      const Vector whole =
          hn::Add(steps_within(load(from + i, count), splat(to.scale), low, high), rounder);
      store_bytes(hn::Add(hn::BitCast(kIntegers, whole), offset), bytes + i, count);
    });
  }
}

inline void dequantize(Quantization from, Extent extent, ConstByteRows input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* bytes = input.data + row * input.stride;
    fill_row(output.data + row * output.stride, extent.columns,
             [=](int64_t i, int64_t count) HWY_ATTR {
               const IntegerVector steps =
                   hn::Sub(load_bytes(bytes + i, count, from.flip), hn::Set(kIntegers, from.zero));
               return hn::Mul(hn::ConvertTo(kFloats, steps), splat(from.scale));
             });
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

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
