// Stores bytes, and turns the exact sums of an integer micro-kernel into them while they are in
// registers.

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

/// Requantisation (Jacob and others, 2018), for one vector of columns:
///
///   byte = saturate(round(sum x (scale / output scale) + bias / output scale) + zero point)
class Requantizer {
 public:
  HWY_INLINE Requantizer(const Requantization& to, Vector scale, Vector bias)
      : to_(to),
        multiplier_(hn::Mul(scale, splat(to.inverse_scale))),
        offset_(hn::Mul(bias, splat(to.inverse_scale))) {}

  /// The low byte of each lane is the result.
  HWY_INLINE IntegerVector operator()(Vector sum) const {
    const Vector steps = min_or_second(
        max_or_second(hn::MulAdd(sum, multiplier_, offset_), splat(to_.low)), splat(to_.high));
    // A float of this size has no fraction, so adding it rounds, and leaves the integer in its
    // bits.
    return hn::Add(hn::BitCast(kIntegers, hn::Add(steps, splat(0x1.8p23F))),
                   hn::Set(kIntegers, to_.unsigned_zero + to_.sign_flip));
  }

  /// Stores `count` columns of `Rows` rows of bytes. `sum_at(row)` gives a row's sums.
  template <int Rows, class SumAt>
  HWY_INLINE void store(const SumAt& sum_at, ByteRows bytes, int64_t count) const {
    int row = 0;
#if HWY_TARGET == HWY_AVX2
    // Four rows are narrowed together, with saturation. The rest is then done on all their bytes at
    // once.
    const auto rounded = [&](int index) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      return _mm256_cvtps_epi32(
          at_most(splat(to_.high), hn::MulAdd(sum_at(index), multiplier_, offset_)).raw);
    };
    HEXRUN_UNROLL
    for (int group = 0; group < Rows / 4; ++group) {
      if (HWY_UNLIKELY(count < kLanes)) {
        break;
      }
      const auto shorts = [&](int first) HWY_ATTR HEXRUN_INLINE_LAMBDA {
        return _mm256_adds_epi16(_mm256_packs_epi32(rounded(first), rounded(first + 1)),
                                 _mm256_set1_epi16(to_.unsigned_zero));
      };
      const __m256i bounded =
          _mm256_max_epu8(_mm256_packus_epi16(shorts(4 * group), shorts(4 * group + 2)),
                          _mm256_set1_epi8(static_cast<char>(to_.unsigned_low)));
      alignas(32) std::array<uint64_t, 4> rows;
      const __m256i ordered = _mm256_permutevar8x32_epi32(
          _mm256_xor_si256(bounded, _mm256_set1_epi8(static_cast<char>(to_.sign_flip))),
          _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
      _mm256_store_si256(reinterpret_cast<__m256i*>(rows.data()), ordered);
      HEXRUN_UNROLL
      for (int i = 0; i < 4; ++i) {
        std::memcpy(bytes.data + (4 * group + i) * bytes.stride, &rows[i], sizeof rows[i]);
      }
      row += 4;
    }
#endif
    HEXRUN_UNROLL
    for (int index = 0; index < Rows; ++index) {
      if (index >= row) {
        store_bytes((*this)(sum_at(index)), bytes.data + index * bytes.stride, count);
      }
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
