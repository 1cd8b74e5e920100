// Loads and stores quantised bytes, and turns the exact sums of an integer micro-kernel into them
// while they are in registers.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_QUANTIZATION_REQUANTIZE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_QUANTIZATION_REQUANTIZE_INL
#undef HEXRUN_CPU_QUANTIZATION_REQUANTIZE_INL
#else
#define HEXRUN_CPU_QUANTIZATION_REQUANTIZE_INL
#endif

#include <cstring>

#include "cpu/quantization/kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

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

/// Loads bytes as their steps from the zero point.
HWY_INLINE Vector load_steps(ByteQuantization from, const uint8_t* bytes, int64_t count) {
  return hn::ConvertTo(
      kFloats, hn::Sub(load_bytes(bytes, count, from.sign_flip), hn::Set(kIntegers, from.zero)));
}

/// Dequantises a term of a sum. Adding 0 keeps the compiler from fusing the product with that sum,
/// which would round otherwise.
HWY_INLINE Vector load_reals(ByteQuantization from, const uint8_t* bytes, int64_t count) {
  return hn::MulAdd(load_steps(from, bytes, count), splat(from.scale), hn::Zero(kFloats));
}

/// Keeps the low byte of each lane.
HWY_INLINE void store_bytes(IntegerVector v, uint8_t* to, int64_t count) {
#if HWY_TARGET == HWY_AVX2
  // Each half gathers its four bytes, the upper into its second word, and the halves are then
  // joined.
  const __m256i halves =
      _mm256_shuffle_epi8(v.raw, _mm256_setr_epi32(0x0C080400, -1, -1, -1, -1, 0x0C080400, -1, -1));
  const hn::Vec<decltype(kBytes)> bytes{
      _mm_or_si128(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1))};
#else
  const auto bytes = hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), v));
#endif
  if (HWY_LIKELY(count >= kLanes)) {
    hn::StoreU(bytes, kBytes, to);
    return;
  }
  uint8_t part[kLanes];
  hn::StoreU(bytes, kBytes, part);
  copy_part(part, to, count);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

/// Rounds four vectors of steps from the zero point, and packs them into the output's bytes. The
/// packing saturates, so this needs only the upper bound as floats. It also mixes the vectors, four
/// bytes at a time, which the last shuffle undoes.
HWY_INLINE void pack_bytes(const Requantization& to, const std::array<Vector, 4>& steps,
                           uint8_t* packed) {
  const hn::Repartition<uint8_t, Floats> d;
  const auto bounded = [&](int v) HWY_ATTR { return at_most(splat(to.high), steps[v]).raw; };
  const auto finished = [&](hn::Vec<decltype(d)> bytes) HWY_ATTR {
    return hn::BitCast(
        kIntegers, hn::Xor(hn::Max(bytes, hn::Set(d, to.unsigned_low)), hn::Set(d, to.sign_flip)));
  };
  auto* words = reinterpret_cast<int32_t*>(packed);
#if HWY_TARGET == HWY_AVX2
  const auto shorts = [&](int v) HWY_ATTR {
    return _mm256_adds_epi16(
        _mm256_packs_epi32(_mm256_cvtps_epi32(bounded(v)), _mm256_cvtps_epi32(bounded(v + 1))),
        _mm256_set1_epi16(to.unsigned_zero));
  };
  const IntegerVector mixed = finished({_mm256_packus_epi16(shorts(0), shorts(2))});
  // On AMD's cores this takes half as long as one permutation across the halves.
  const hn::Half<Integers> half;
  const auto low = hn::LowerHalf(half, mixed);
  const auto high = hn::UpperHalf(half, mixed);
  hn::Store(hn::InterleaveLower(half, low, high), half, words);
  hn::Store(hn::InterleaveUpper(half, low, high), half, words + kLanes / 2);
#else
  const auto shorts = [&](int v) HWY_ATTR {
    return _mm512_adds_epi16(
        _mm512_packs_epi32(_mm512_cvtps_epi32(bounded(v)), _mm512_cvtps_epi32(bounded(v + 1))),
        _mm512_set1_epi16(to.unsigned_zero));
  };
  const IntegerVector mixed = finished({_mm512_packus_epi16(shorts(0), shorts(2))});
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  hn::Store(IntegerVector{_mm512_permutexvar_epi32(order, mixed.raw)}, kIntegers, words);
#endif
}

#endif

/// Bounds and rounds steps from the zero point. The low byte of each lane is the output's.
HWY_INLINE IntegerVector lane_bytes(const Requantization& to, Vector steps) {
  const Vector bounded = min_or_second(max_or_second(steps, splat(to.low)), splat(to.high));
  // A float of this size has no fraction, so adding it rounds, and leaves the integer in its bits.
  return hn::Add(hn::BitCast(kIntegers, hn::Add(bounded, splat(0x1.8p23F))),
                 hn::Set(kIntegers, to.unsigned_zero + to.sign_flip));
}

/// Stores `Rows` rows of `Vectors` whole vectors of steps, as bytes. `steps_at(index)` gives a
/// vector, and they are numbered along the rows.
template <int Rows, int Vectors, class StepsAt>
HWY_INLINE void store_steps(const Requantization& to, const StepsAt& steps_at, ByteRows bytes) {
  constexpr int kCount = Rows * Vectors;
  const auto place = [&](int i) {
    return bytes.data + i / Vectors * bytes.stride + i % Vectors * kLanes;
  };
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  HWY_ALIGN uint8_t packed[(kCount + 3) / 4 * 4 * kLanes];
  HEXRUN_UNROLL
  for (int first = 0; first < kCount; first += 4) {
    const auto at = [&](int i) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      return steps_at(first + i < kCount ? first + i : first + i % 2 * (first + 1 < kCount));
    };
    pack_bytes(to, {at(0), at(1), at(2), at(3)}, packed + first * kLanes);
  }
  constexpr int kTogether = Vectors % 2 == 0 ? 2 : 1;
  HEXRUN_UNROLL
  for (int i = 0; i < kCount; i += kTogether) {
    std::memcpy(place(i), packed + i * kLanes, kTogether * kLanes);
  }
#else
  HEXRUN_UNROLL
  for (int i = 0; i < kCount; ++i) {
    store_bytes(lane_bytes(to, steps_at(i)), place(i), kLanes);
  }
#endif
}

/// Requantisation (Jacob and others, 2018), for one vector of columns:
///
///   byte = saturate(round(sum x (scale / output scale) + bias / output scale) + zero point)
class Requantizer {
 public:
  HWY_INLINE Requantizer(const Requantization& to, Vector scale, Vector bias)
      : to_(to),
        multiplier_(hn::Mul(scale, splat(to.inverse_scale))),
        offset_(hn::Mul(bias, splat(to.inverse_scale))) {}

  /// The result in steps from the zero point, before it is rounded.
  HWY_INLINE Vector steps(Vector sum) const { return hn::MulAdd(sum, multiplier_, offset_); }

  /// The low byte of each lane is the result.
  HWY_INLINE IntegerVector operator()(Vector sum) const { return lane_bytes(to_, steps(sum)); }

  /// Stores `count` columns of `Rows` rows of bytes. `sum_at(row)` gives a row's sums.
  template <int Rows, class SumAt>
  HWY_INLINE void store(const SumAt& sum_at, ByteRows bytes, int64_t count) const {
    const auto steps_at = [&](int row) HWY_ATTR HEXRUN_INLINE_LAMBDA { return steps(sum_at(row)); };
    if (HWY_LIKELY(count >= kLanes)) {
      return store_steps<Rows, 1>(to_, steps_at, bytes);
    }
    HEXRUN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      store_bytes((*this)(sum_at(row)), bytes.data + row * bytes.stride, count);
    }
  }

 private:
  const Requantization& to_;
  Vector multiplier_;
  Vector offset_;
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
