// The matrices B^T, G and A^T of Winograd's F(m, r) along one axis, for floats.
//
// They come from the Toom-Cook construction, which evaluates polynomials at m + r - 1 interpolation
// points: 0, some pairs of opposite points +p and -p, and infinity.
//
//   tile size 4     p = 1
//   tile size 6     p = 2/3, 3/2
//   tile size 8     p = 1, 1/2, 2
//   tile size 12    p = 1, 3/4, 4/3, 2/5, 5/2
//
// The last serves one axis alone, where it loses about as many digits as size 8 does on two.
// Its points are the pairs of reciprocals that give the least error gain, of those with small
// fractions. Size 14 loses too many digits with any such points.
//
// Let P(z) be the product of (z - p^2) over all pairs, and N_p(z) the same without the pair p.
//
//   point      row of B^T, on the inputs d                  row of G       column of A^T
//   0          sum P[k] d[2k]                               1, 0, 0        1 / P(0) in output 0
//   q = +-p    sum N_p[k] (d[2k + 2] + q d[2k + 1])         1, q, q^2      q^i / (2 p^2 N_p(p^2))
//   infinity   sum P[k] d[2k + 1]                           0, 0, 1        1 in the last output
//
// The two points of a pair share their even and odd terms, so no matrix is ever stored: the code
// below is those formulas, with constant coefficients. For F(4, 3), with a = -81/130 and b = 8/65:
//
//         | 1    0   -97/36     0     1  0 |          | 1    0    0  |
//         | 0  -3/2   -9/4     2/3    1  0 |          | 1   2/3  4/9 |
//   B^T = | 0   3/2   -9/4    -2/3    1  0 |      G = | 1  -2/3  4/9 |
//         | 0  -2/3   -4/9     3/2    1  0 |          | 1   3/2  9/4 |
//         | 0   2/3   -4/9    -3/2    1  0 |          | 1  -3/2  9/4 |
//         | 0    1      0    -97/36   0  1 |          | 0    0    1  |
//
//         | 1     a        a       b       b     0 |
//   A^T = | 0   2a/3    -2a/3    3b/2   -3b/2    0 |
//         | 0   4a/9     4a/9    9b/4    9b/4    0 |
//         | 0   8a/27   -8a/27  27b/8  -27b/8    1 |
//
// For F(4, 3), Lavin and Gray use the points +-1 and +-2, and put the fractions in G. The points
// here lie nearer to 1, which keeps the matrices' entries closer in size, and so loses fewer
// digits.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_WINOGRAD_TRANSFORMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_WINOGRAD_TRANSFORMS_INL
#undef HEXRUN_CPU_WINOGRAD_TRANSFORMS_INL
#else
#define HEXRUN_CPU_WINOGRAD_TRANSFORMS_INL
#endif

#include "cpu/simd/vector-inl.hpp"
#include "cpu/winograd/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Each transform takes one vector of channels for each element, and calls `put(index, vector)`
/// with its results.
template <int TileSize, int FilterSize>
class FloatTransforms {
 public:
  using Input = float;
  using Sum = float;
  static constexpr int kTileSize = TileSize;
  static constexpr int kFilterSize = FilterSize;
  static constexpr int kOutputSize = TileSize - FilterSize + 1;
  static constexpr int kStride = 1;
  static constexpr int kWeights = TileSize;

  /// B^T d.
  template <class Put>
  static HWY_INLINE void input(const Vector (&d)[TileSize], const Put& put) {
    put(0, dot_with_polynomial<kNoPair>(d, 0));
    for_each_index<kPairs>([&](auto pair) HWY_ATTR {
      const Vector even = dot_with_polynomial<pair>(d, 2);
      const Vector odd = dot_with_polynomial<pair>(d, 1);
      put(2 * pair + 1, add_multiple(even, point(pair), odd));
      put(2 * pair + 2, add_multiple(even, -point(pair), odd));
    });
    put(TileSize - 1, dot_with_polynomial<kNoPair>(d, 1));
  }

  /// Element `index` of G g, which is the filter's polynomial at that point.
  static HWY_INLINE Vector weight(int64_t index, const Vector (&g)[FilterSize]) {
    if (index == 0 || index == TileSize - 1) {
      return index == 0 ? g[0] : g[FilterSize - 1];
    }
    const auto p = static_cast<float>(point(static_cast<int>(index - 1) / 2));
    const Vector q = splat(index % 2 == 1 ? p : -p);
    Vector sum = g[FilterSize - 1];
    HEXRUN_UNROLL
    for (int tap = FilterSize - 2; tap >= 0; --tap) {
      sum = hn::MulAdd(sum, q, g[tap]);
    }
    return sum;
  }

  /// A^T m.
  template <class Put>
  static HWY_INLINE void output(const Vector (&m)[TileSize], const Put& put) {
    for_each_index<kOutputSize>([&](auto index) HWY_ATTR {
      Vector sum = index + 1 == kOutputSize ? m[TileSize - 1] : m[0];
      for_each_index<kPairs>([&](auto pair) HWY_ATTR {
        constexpr double kFactor = output_factor(pair, index);
        const Vector both = add_multiple(m[2 * pair + 1], index % 2 == 0 ? 1 : -1, m[2 * pair + 2]);
        if (pair > 0 || index + 1 == kOutputSize) {
          sum = add_multiple(sum, kFactor, both);
        } else if (const Vector factor = splat(static_cast<float>(kFactor)); index > 0) {
          sum = hn::Mul(factor, both);
        } else {
          // Only output 0 has a term from the point 0. Its factor, 1 / P(0), is 1 or -1.
          sum = kPairs % 2 == 0 ? hn::MulAdd(factor, both, sum) : hn::MulSub(factor, both, sum);
        }
      });
      put(index, sum);
    });
  }

  /// `WinogradAxis::error_gains`. Entry [input][output] is the sum over the points j of
  /// (A^T[output][j] B^T[j][input])^2 |G[j]|^2.
  static constexpr AxisMatrix error_gains() {
    AxisMatrix gains{};
    const auto add_point = [&](int input, int output, double product, double g_squared) {
      gains[input][output] += static_cast<float>(product * product * g_squared);
    };
    for (int k = 0; k <= kPairs; ++k) {
      add_point(2 * k, 0, polynomial_without(kNoPair)[k], 1);
      add_point(2 * k + 1, kOutputSize - 1, polynomial_without(kNoPair)[k], 1);
    }
    for (int pair = 0; pair < kPairs; ++pair) {
      const double p = point(pair);
      double g_squared_of_both = 0;
      for (int tap = 0; tap < FilterSize; ++tap) {
        g_squared_of_both += 2 * power(p, 2 * tap);
      }
      const Polynomial polynomial = polynomial_without(pair);
      for (int output = 0; output < kOutputSize; ++output) {
        const double factor = output_factor(pair, output);
        for (int k = 0; k < kPairs; ++k) {
          const double product = factor * polynomial[k];
          add_point(2 * k + 1, output, product * p, g_squared_of_both);
          add_point(2 * k + 2, output, product, g_squared_of_both);
        }
      }
    }
    return gains;
  }

 private:
  static constexpr int kPairs = TileSize / 2 - 1;
  static constexpr int kNoPair = -1;

  /// The coefficients, from the constant term up.
  using Polynomial = std::array<double, kPairs + 1>;

  /// For each number of pairs.
  static constexpr std::array<std::array<double, 5>, 5> kPoints{
      {{1}, {2.0 / 3, 1.5}, {1, 0.5, 2}, {}, {1, 0.75, 4.0 / 3, 0.4, 2.5}}};

  /// The positive interpolation point p of a pair.
  static constexpr double point(int pair) { return kPoints[kPairs - 1][pair]; }

  static constexpr double power(double x, int exponent) {
    return exponent == 0 ? 1 : x * power(x, exponent - 1);
  }

  /// N_p for a pair, or M for `kNoPair`.
  static constexpr Polynomial polynomial_without(int skipped) {
    Polynomial product{1};
    for (int pair = 0; pair < kPairs; ++pair) {
      for (int k = kPairs; k >= 0 && pair != skipped; --k) {
        product[k] = (k > 0 ? product[k - 1] : 0) - power(point(pair), 2) * product[k];
      }
    }
    return product;
  }

  /// The entry of A^T for an output and a pair's positive point.
  static constexpr double output_factor(int pair, int output) {
    const Polynomial polynomial = polynomial_without(pair);
    double divisor = 0;
    for (int k = 0; k < kPairs; ++k) {
      divisor += 2 * polynomial[k] * power(point(pair), 2 * k + 2);
    }
    return power(point(pair), output) / divisor;
  }

  /// The sum of coefficient k times d[first + 2k]. The highest coefficient is 1.
  template <int Skipped>
  static HWY_INLINE Vector dot_with_polynomial(const Vector (&d)[TileSize], int first) {
    constexpr int kDegree = Skipped == kNoPair ? kPairs : kPairs - 1;
    constexpr Polynomial kCoefficients = polynomial_without(Skipped);
    Vector sum = d[first + 2 * kDegree];
    HEXRUN_UNROLL
    for (int k = 0; k < kDegree; ++k) {
      sum = add_multiple(sum, kCoefficients[k], d[first + 2 * k]);
    }
    return sum;
  }

  /// sum + factor x. The factor is a constant, and factors of either sign share a register.
  static HWY_INLINE Vector add_multiple(Vector sum, double factor, Vector x) {
    if (factor == 1 || factor == -1) {
      return factor == 1 ? hn::Add(sum, x) : hn::Sub(sum, x);
    }
    const Vector size = splat(static_cast<float>(factor < 0 ? -factor : factor));
    return factor < 0 ? hn::NegMulAdd(size, x, sum) : hn::MulAdd(size, x, sum);
  }
};

/// Three taps at stride 2, by the polyphase decomposition:
///
///   y[i] = (g[0] d[2i] + g[2] d[2i + 2]) + g[1] d[2i + 1]
///
/// The first term is F(m, 2) on the even inputs, and the second is a plain product on the odd ones,
/// whose positions come last. That is 2m + 1 multiplies in place of 3m.
template <int OutputSize>
class PolyphaseTransforms {
  static constexpr int kEvens = OutputSize + 1;
  using Even = FloatTransforms<kEvens, 2>;

 public:
  using Input = float;
  using Sum = float;
  static constexpr int kTileSize = 2 * OutputSize + 1;
  static constexpr int kFilterSize = 3;
  static constexpr int kOutputSize = OutputSize;
  static constexpr int kStride = 2;
  static constexpr int kWeights = kEvens + 1;

  template <class Put>
  static HWY_INLINE void input(const Vector (&d)[kTileSize], const Put& put) {
    Vector evens[kEvens];
    for_each_index<kEvens>([&](auto i) HWY_ATTR { evens[i] = d[2 * i]; });
    Even::input(evens, put);
    for_each_index<OutputSize>([&](auto i) HWY_ATTR { put(kEvens + i, d[2 * i + 1]); });
  }

  static HWY_INLINE Vector weight(int64_t index, const Vector (&g)[3]) {
    return index < kEvens ? Even::weight(index, {g[0], g[2]}) : g[1];
  }

  template <class Put>
  static HWY_INLINE void output(const Vector (&m)[kTileSize], const Put& put) {
    Vector evens[kEvens];
    for_each_index<kEvens>([&](auto i) HWY_ATTR { evens[i] = m[i]; });
    Even::output(evens, [&](int i, Vector sum) HWY_ATTR { put(i, hn::Add(sum, m[kEvens + i])); });
  }

  static constexpr AxisMatrix error_gains() {
    AxisMatrix gains{};
    for (int i = 0; i < kEvens; ++i) {
      gains[2 * i] = Even::error_gains()[i];
    }
    for (int i = 0; i < OutputSize; ++i) {
      gains[2 * i + 1][i] = 1;
    }
    return gains;
  }
};

/// Stands for an axis that has no transform.
struct NoTransform {
  static constexpr int kTileSize = 1;
  static constexpr int kFilterSize = 1;
  static constexpr int kOutputSize = 1;
  static constexpr int kStride = 1;
  static constexpr int kWeights = 1;

  static HWY_INLINE void input(const Vector (&d)[1], const auto& put) { put(0, d[0]); }
  static HWY_INLINE Vector weight(int64_t /*index*/, const Vector (&g)[1]) { return g[0]; }
  static HWY_INLINE void output(const Vector (&m)[1], const auto& put) { put(0, m[0]); }
  static constexpr AxisMatrix error_gains() { return {{{1}}}; }
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
