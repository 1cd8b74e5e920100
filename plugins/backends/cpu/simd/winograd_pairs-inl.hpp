// Winograd's transforms for pairs of 16-bit integers, on squares of 6 with windows of 3.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_WINOGRAD_PAIRS) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_WINOGRAD_PAIRS
#undef HEXRUN_CPU_WINOGRAD_PAIRS
#else
#define HEXRUN_CPU_WINOGRAD_PAIRS
#endif

#include <bit>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// The points are 0, 1, -1, 2, -2 and infinity. Fractions are cleared by a factor of 24 along each
/// axis, so a sum comes out as 576 times itself, modulo 2^32. Since 576 is 64 x 9, and 9 has an
/// inverse, that gives any sum of less than 2^25 exactly.
struct PairTransforms {
  static constexpr int kSide = 6;
  static constexpr int kOutputs = 4;
  static constexpr int32_t kInverseOfNine = 0x38E38E39;

#if HWY_TARGET == HWY_SCALAR
  using Halves = std::array<int16_t, 2>;
  static HWY_INLINE Halves split(Vector v) { return std::bit_cast<Halves>(v.raw); }
  static HWY_INLINE Vector join(Halves halves) { return splat(std::bit_cast<float>(halves)); }
  static HWY_INLINE Halves sum(Halves a, int factor, Halves b) {
    return {static_cast<int16_t>(a[0] + factor * b[0]), static_cast<int16_t>(a[1] + factor * b[1])};
  }
#else
  static constexpr hn::Repartition<int16_t, Floats> kHalves{};
  using Halves = hn::Vec<decltype(kHalves)>;
  static HWY_INLINE Halves split(Vector v) { return hn::BitCast(kHalves, v); }
  static HWY_INLINE Vector join(Halves halves) { return hn::BitCast(kFloats, halves); }
  static HWY_INLINE Halves sum(Halves a, int factor, Halves b) {
    return factor == -1
               ? hn::Sub(a, b)
               : hn::Add(a, factor == 1
                                ? b
                                : hn::Mul(b, hn::Set(kHalves, static_cast<int16_t>(factor))));
  }
#endif

  /// Inputs of 9 bits grow a hundredfold over both axes, which 16 bits hold.
  template <class Put>
  static HWY_INLINE void inputs(const Vector (&in)[kSide], const Put& put) {
    const auto d = [&](int i) HWY_ATTR { return split(in[i]); };
    const Halves near_even = sum(d(4), -4, d(2));
    const Halves near_odd = sum(d(3), -4, d(1));
    const Halves far_even = sum(d(4), -1, d(2));
    const Halves far_odd = sum(d(3), -1, d(1));
    put(0, join(sum(far_even, 4, sum(d(0), -1, d(2)))));
    put(1, join(sum(near_even, 1, near_odd)));
    put(2, join(sum(near_even, -1, near_odd)));
    put(3, join(sum(far_even, 2, far_odd)));
    put(4, join(sum(far_even, -2, far_odd)));
    put(5, join(sum(sum(d(5), -1, d(3)), -4, far_odd)));
  }

  /// The last line lacks a factor of 4, which would overflow here, and which `outputs` makes up.
  static HWY_INLINE Vector weight(int64_t line, const Vector (&taps)[3]) {
    constexpr int kFactors[kSide][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                        {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
    Halves total = split(hn::Zero(kFloats));
    for (int tap = 0; tap < 3; ++tap) {
      total = sum(total, kFactors[line][tap], split(taps[tap]));
    }
    return join(total);
  }

  template <class Put>
  static HWY_INLINE void outputs(const Vector (&in)[kSide], const Put& put) {
    const auto m = [&](int i) HWY_ATTR { return hn::BitCast(kIntegers, in[i]); };
    const auto give = [&](int i, IntegerVector a, IntegerVector b)
                          HWY_ATTR { put(i, hn::BitCast(kFloats, hn::Add(a, b))); };
    const IntegerVector near_even = hn::Add(m(1), m(2));
    const IntegerVector near_odd = hn::Sub(m(1), m(2));
    const IntegerVector far_even = hn::Add(m(3), m(4));
    const IntegerVector far_odd = hn::ShiftLeft<1>(hn::Sub(m(3), m(4)));
    give(0, hn::Add(m(0), near_even), far_even);
    give(1, near_odd, far_odd);
    give(2, near_even, hn::ShiftLeft<2>(far_even));
    give(3, near_odd, hn::ShiftLeft<2>(hn::Add(far_odd, m(5))));
  }

  static HWY_INLINE Vector to_real(Vector total) {
    const IntegerVector times_64 =
        hn::Mul(hn::BitCast(kIntegers, total), hn::Set(kIntegers, kInverseOfNine));
    return hn::ConvertTo(kFloats, hn::ShiftRight<6>(times_64));
  }
};

inline void winograd_pair_weights(int64_t line, int64_t count, ConstRows taps, Rows points) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Vector column[3];
    for (int y = 0; y < 3; ++y) {
      const float* row = taps.data + y * 3 * taps.stride + i;
      column[y] = PairTransforms::weight(
          line, {load(row), load(row + taps.stride), load(row + 2 * taps.stride)});
    }
    for (int y = 0; y < PairTransforms::kSide; ++y) {
      store(PairTransforms::weight(y, column), points.data + y * points.stride + i);
    }
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
