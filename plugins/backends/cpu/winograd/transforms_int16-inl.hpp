// Winograd's F(4, 3) along one axis, exactly, for int16 inputs and int32 sums.
//
// These are Lavin and Gray's matrices, for the points 0, 1, -1, 2, -2 and infinity, with G times 24
// to clear its fractions. The last row of G would overflow, so it leaves a factor of 4 to A^T.
//
//         | 4   0  -5   0  1  0 |        |  6   0   0 |
//         | 0  -4  -4   1  1  0 |        | -4  -4  -4 |          | 1  1   1  1   1  0 |
//   B^T = | 0   4  -4  -1  1  0 |    G = | -4   4  -4 |    A^T = | 0  1  -1  2  -2  0 |
//         | 0  -2  -1   2  1  0 |        |  1   2   4 |          | 0  1   1  4   4  0 |
//         | 0   2  -1  -2  1  0 |        |  1  -2   4 |          | 0  1  -1  8  -8  4 |
//         | 0   4   0  -5  0  1 |        |  0   0   6 |
//
// Over both axes, a sum therefore comes out as 576 times itself, modulo 2^32. Since 576 is 64 x 9,
// and 9 has an inverse modulo 2^32, that gives any sum of less than 2^25 exactly.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_WINOGRAD_TRANSFORMS_INT16_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_WINOGRAD_TRANSFORMS_INT16_INL
#undef HEXRUN_CPU_WINOGRAD_TRANSFORMS_INT16_INL
#else
#define HEXRUN_CPU_WINOGRAD_TRANSFORMS_INT16_INL
#endif

#include "cpu/simd/vector-inl.hpp"
#include "cpu/winograd/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// This has the interface of `FloatTransforms`.
class Int16Transforms {
  using Shorts = hn::ScalableTag<int16_t>;
  using ShortVector = hn::Vec<Shorts>;

 public:
  using Input = int16_t;
  using Sum = int32_t;
  static constexpr int kTileSize = 6;
  static constexpr int kFilterSize = 3;
  static constexpr int kOutputSize = 4;
  static constexpr int kStride = 1;
  static constexpr int kWeights = kTileSize;

  /// B^T d. Inputs of 9 bits grow a hundredfold over both axes, which 16 bits hold.
  template <class Put>
  static HWY_INLINE void input(const ShortVector (&d)[kTileSize], const Put& put) {
    const ShortVector even_at_1 = add_multiple(d[4], -4, d[2]);
    const ShortVector odd_at_1 = add_multiple(d[3], -4, d[1]);
    const ShortVector even_at_2 = hn::Sub(d[4], d[2]);
    const ShortVector odd_at_2 = hn::Sub(d[3], d[1]);
    put(0, add_multiple(even_at_2, 4, hn::Sub(d[0], d[2])));
    put(1, hn::Add(even_at_1, odd_at_1));
    put(2, hn::Sub(even_at_1, odd_at_1));
    put(3, add_multiple(even_at_2, 2, odd_at_2));
    put(4, add_multiple(even_at_2, -2, odd_at_2));
    put(5, add_multiple(hn::Sub(d[5], d[3]), -4, odd_at_2));
  }

  /// Element `index` of G g.
  static HWY_INLINE ShortVector weight(int64_t index, const ShortVector (&g)[kFilterSize]) {
    constexpr int kG[kTileSize][kFilterSize] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                                {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};
    ShortVector total = hn::Zero(Shorts());
    for (int tap = 0; tap < kFilterSize; ++tap) {
      total = add_multiple(total, kG[index][tap], g[tap]);
    }
    return total;
  }

  /// A^T m.
  template <class Put>
  static HWY_INLINE void output(const IntegerVector (&m)[kTileSize], const Put& put) {
    const IntegerVector even_at_1 = hn::Add(m[1], m[2]);
    const IntegerVector odd_at_1 = hn::Sub(m[1], m[2]);
    const IntegerVector even_at_2 = hn::Add(m[3], m[4]);
    const IntegerVector odd_at_2 = hn::ShiftLeft<1>(hn::Sub(m[3], m[4]));
    put(0, hn::Add(hn::Add(m[0], even_at_1), even_at_2));
    put(1, hn::Add(odd_at_1, odd_at_2));
    put(2, hn::Add(even_at_1, hn::ShiftLeft<2>(even_at_2)));
    put(3, hn::Add(odd_at_1, hn::ShiftLeft<2>(hn::Add(odd_at_2, m[5]))));
  }

  /// Divides an output of both axes by 576.
  static HWY_INLINE Vector to_float(IntegerVector total) {
    constexpr int32_t kInverseOfNine = 0x38E38E39;
    const IntegerVector times_64 = hn::Mul(total, hn::Set(kIntegers, kInverseOfNine));
    return hn::ConvertTo(kFloats, hn::ShiftRight<6>(times_64));
  }

  /// Integer sums have no rounding errors.
  static constexpr AxisMatrix error_gains() { return {}; }

 private:
  static HWY_INLINE ShortVector add_multiple(ShortVector sum, int factor, ShortVector x) {
    return hn::Add(sum, hn::Mul(x, hn::Set(Shorts(), static_cast<int16_t>(factor))));
  }
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
