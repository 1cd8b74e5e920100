// The three transforms of Winograd's convolution, with channels across the lanes.
// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_WINOGRAD) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_WINOGRAD
#undef HEXRUN_CPU_WINOGRAD
#else
#define HEXRUN_CPU_WINOGRAD
#endif

#include "cpu/simd/winograd_pairs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// The transforms along one axis, by Toom and Cook's construction. The polynomials are evaluated at
/// 0, then at pairs of opposite points, whose even and odd terms are shared, and last at infinity.
template <int Side, int Taps>
struct Transforms {
  static constexpr int kSide = Side;
  static constexpr int kTaps = Taps;
  static constexpr int kPairs = Side / 2 - 1;
  static constexpr int kOutputs = Side - Taps + 1;
  using Polynomial = std::array<double, kPairs + 1>;

  /// Points near 1, whose product is 1, lose the fewest digits.
  static constexpr double point(int pair) {
    constexpr std::array<std::array<double, 3>, 3> kPoints{{{1}, {2.0 / 3, 1.5}, {1, 0.5, 2}}};
    return kPoints[kPairs - 1][pair];
  }

  static constexpr double power(double x, int exponent) {
    return exponent == 0 ? 1 : x * power(x, exponent - 1);
  }

  /// The product of (z - point^2) over all pairs but one, from its constant term up.
  static constexpr Polynomial vanishing(int skipped) {
    Polynomial product{1};
    for (int pair = 0; pair < kPairs; ++pair) {
      for (int k = kPairs; k >= 0 && pair != skipped; --k) {
        product[k] = (k > 0 ? product[k - 1] : 0) - power(point(pair), 2) * product[k];
      }
    }
    return product;
  }

  /// What a pair's products count for in an output.
  static constexpr double share(int pair, int output) {
    double divisor = 0;
    for (int k = 0; k < kPairs; ++k) {
      divisor += 2 * vanishing(pair)[k] * power(point(pair), 2 * k + 2);
    }
    return power(point(pair), output) / divisor;
  }

  /// `WinogradKernels::gains`. With the transforms as the matrices A, B and G, an entry is the sum
  /// over the points j of (A[output][j] B[j][input])^2 |G[j]|^2.
  static constexpr Square gains() {
    Square table{};
    const auto add = [&](int input, int output, double product, double weights) {
      table[input][output] += static_cast<float>(product * product * weights);
    };
    for (int k = 0; k <= kPairs; ++k) {
      add(2 * k, 0, vanishing(-1)[k], 1);
      add(2 * k + 1, kOutputs - 1, vanishing(-1)[k], 1);
    }
    for (int pair = 0; pair < kPairs; ++pair) {
      const double x = point(pair);
      const double of_both = 2 * (1 + power(x, 2) + (Taps == 3 ? power(x, 4) : 0));
      for (int output = 0; output < kOutputs; ++output) {
        for (int k = 0; k < kPairs; ++k) {
          add(2 * k + 1, output, share(pair, output) * vanishing(pair)[k] * x, of_both);
          add(2 * k + 2, output, share(pair, output) * vanishing(pair)[k], of_both);
        }
      }
    }
    return table;
  }

  /// The sum of coefficient k times every other value from `first`. The highest coefficient is 1.
  template <int Skipped>
  static HWY_INLINE Vector evaluate(const Vector (&in)[Side], int first) {
    constexpr int kDegree = Skipped < 0 ? kPairs : kPairs - 1;
    constexpr Polynomial kCoefficients = vanishing(Skipped);
    Vector sum = in[first + 2 * kDegree];
    HEXRUN_UNROLL
    for (int k = 0; k < kDegree; ++k) {
      sum = add_multiple(sum, kCoefficients[k], in[first + 2 * k]);
    }
    return sum;
  }

  static HWY_INLINE Vector add_multiple(Vector sum, double factor, Vector x) {
    if (factor == 1 || factor == -1) {
      return factor == 1 ? hn::Add(sum, x) : hn::Sub(sum, x);
    }
    const Vector size = splat(static_cast<float>(factor < 0 ? -factor : factor));
    return factor < 0 ? hn::NegMulAdd(size, x, sum) : hn::MulAdd(size, x, sum);
  }

  /// Each calls `put(index, vector)` with its results.
  template <class Put>
  static HWY_INLINE void inputs(const Vector (&in)[Side], const Put& put) {
    put(0, evaluate<-1>(in, 0));
    for_each_index<kPairs>([&](auto pair) HWY_ATTR {
      const Vector even = evaluate<pair>(in, 2);
      const Vector odd = evaluate<pair>(in, 1);
      put(2 * pair + 1, add_multiple(even, point(pair), odd));
      put(2 * pair + 2, add_multiple(even, -point(pair), odd));
    });
    put(Side - 1, evaluate<-1>(in, 1));
  }

  template <class Put>
  static HWY_INLINE void weights(const Vector (&in)[Taps], const Put& put) {
    put(0, in[0]);
    for_each_index<kPairs>([&](auto pair) HWY_ATTR {
      const Vector even =
          Taps == 3 ? add_multiple(in[0], power(point(pair), 2), in[Taps - 1]) : in[0];
      put(2 * pair + 1, add_multiple(even, point(pair), in[1]));
      put(2 * pair + 2, add_multiple(even, -point(pair), in[1]));
    });
    put(Side - 1, in[Taps - 1]);
  }

  template <class Put>
  static HWY_INLINE void outputs(const Vector (&in)[Side], const Put& put) {
    for_each_index<kOutputs>([&](auto output) HWY_ATTR {
      Vector sum = output + 1 == kOutputs ? in[Side - 1] : in[0];
      for_each_index<kPairs>([&](auto pair) HWY_ATTR {
        // The first output's term from the point 0 has the sign of the points' product.
        constexpr double kShare = share(pair, output);
        const Vector both =
            add_multiple(in[2 * pair + 1], output % 2 == 0 ? 1 : -1, in[2 * pair + 2]);
        if (pair > 0 || output + 1 == kOutputs) {
          sum = add_multiple(sum, kShare, both);
        } else if (const Vector term = splat(static_cast<float>(kShare)); output > 0) {
          sum = hn::Mul(term, both);
        } else {
          sum = kPairs % 2 == 0 ? hn::MulAdd(term, both, sum) : hn::MulSub(term, both, sum);
        }
      });
      put(output, sum);
    });
  }
};

/// Zero on padding.
template <bool IsWhole>
HWY_INLINE Vector load_cell(const WinogradTile& tile, int64_t y, int64_t x, const float* cell,
                            int64_t channel) {
  if constexpr (IsWhole) {
    return load(cell);
  } else {
    const bool exists = y >= tile.begin.rows && y < tile.end.rows && x >= tile.begin.columns &&
                        x < tile.end.columns;
    return exists ? load(cell, tile.channels - channel) : hn::Zero(kFloats);
  }
}

HWY_INLINE float sum_of_lanes(Vector v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

/// Compares a tile's energy with that of its samples, one of which lies in each window.
template <class Axis, bool IsWhole>
class Evenness {
 public:
  HWY_INLINE Evenness() {
    HEXRUN_UNROLL
    for (Vector& sample : samples_) {
      sample = splat(kLeastEnergy);
    }
  }

  /// `squares` is the sum over the tile's cells, for a vector of channels. A sample beyond the
  /// image moves back to its edge.
  HWY_INLINE void add(const WinogradTile& tile, int64_t channel, Vector squares, Vector shares) {
    const auto place = [](int index, int64_t end) {
      const int64_t last = std::min((index + 1) * Axis::kTaps, Axis::kSide) - 1;
      return IsWhole ? last : std::min(last, end - 1);
    };
    whole_ = hn::MulAdd(squares, shares, whole_);
    HEXRUN_UNROLL
    for (int i = 0; i < kAlong * kAlong; ++i) {
      const int64_t y = place(i / kAlong, tile.end.rows);
      const int64_t x = place(i % kAlong, tile.end.columns);
      const Vector value = load_cell<IsWhole>(
          tile, y, x, tile.image + y * tile.steps.rows + x * tile.steps.columns + channel, channel);
      samples_[i] = hn::MulAdd(hn::Mul(value, shares), value, samples_[i]);
    }
  }

  HWY_INLINE bool is_even() const {
    constexpr float kMostSamples = 256;
    const float whole = sum_of_lanes(whole_);
    float least = kInfinity;
    HEXRUN_UNROLL
    for (const Vector& sample : samples_) {
      least = std::min(least, sum_of_lanes(sample));
    }
    return whole < kInfinity && least >= std::max(whole / kMostSamples, kLeastSureEnergy);
  }

 private:
  static constexpr int kAlong = (Axis::kOutputs + Axis::kTaps - 1) / Axis::kTaps;

  Vector whole_ = splat(kLeastEnergy);
  Vector samples_[kAlong * kAlong];
};

/// Sums of integers are exact, however large their neighbours are.
template <bool IsWhole>
class Evenness<PairTransforms, IsWhole> {
 public:
  static bool is_even() { return true; }
};

template <class Axis, bool IsWhole>
HWY_NOINLINE bool winograd_input_tile(const WinogradTile& given, const float* shares) {
  constexpr int kSide = Axis::kSide;
  const WinogradTile tile = given;
  Evenness<Axis, IsWhole> evenness;
  for (int64_t channel = 0; channel < tile.channels; channel += kLanes) {
    Vector half_done[kSide][kSide];
    Vector squares[2] = {splat(kLeastEnergy), splat(kLeastEnergy)};
    for (int y = 0; y < kSide; ++y) {
      const float* cell = tile.image + y * tile.steps.rows + channel;
      Vector row[kSide];
      HEXRUN_UNROLL
      for (int x = 0; x < kSide; ++x, cell += tile.steps.columns) {
        row[x] = load_cell<IsWhole>(tile, y, x, cell, channel);
        squares[x % 2] = hn::MulAdd(row[x], row[x], squares[x % 2]);
      }
      Axis::inputs(row, [&](int x, Vector value) HWY_ATTR { half_done[x][y] = value; });
    }
    if constexpr (!std::is_same_v<Axis, PairTransforms>) {
      evenness.add(tile, channel, hn::Add(squares[0], squares[1]), load(shares + channel));
    }
    float* to = tile.points.data + channel;
    for (int x = 0; x < kSide; ++x) {
      Axis::inputs(half_done[x], [&](int, Vector value) HWY_ATTR {
        store(value, to);
        to += tile.points.stride;
      });
    }
  }
  return evenness.is_even();
}

template <class Axis>
bool winograd_inputs(const WinogradTile& tile, const float* shares) {
  const bool is_whole = tile.begin.rows <= 0 && tile.begin.columns <= 0 &&
                        tile.end.rows >= Axis::kSide && tile.end.columns >= Axis::kSide &&
                        tile.channels % kLanes == 0;
  return is_whole ? winograd_input_tile<Axis, true>(tile, shares)
                  : winograd_input_tile<Axis, false>(tile, shares);
}

/// The square comes first, so that a value which could overflow a transform shows at any share.
inline void energies(std::span<const float* const> pixels, int64_t channels, const float* shares,
                     float* output) {
  for (const float* pixel : pixels) {
    Vector energy = splat(kLeastEnergy);
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const Vector x = load(pixel + channel, channels - channel);
      energy = hn::MulAdd(hn::MulAdd(x, x, splat(kLeastEnergy)), load(shares + channel), energy);
    }
    *output++ = sum_of_lanes(energy);
  }
}

template <int Side, int Taps>
void winograd_weights(int64_t line, int64_t count, ConstRows taps, Rows points) {
  using Axis = Transforms<Side, Taps>;
  const auto each_vector = [=](const auto& across) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes) {
      Vector column[Taps];
      HEXRUN_UNROLL
      for (int y = 0; y < Taps; ++y) {
        column[y] = across(taps.data + y * Taps * taps.stride + i);
      }
      Axis::weights(column, [&](int y, Vector value)
                                HWY_ATTR { store(value, points.data + y * points.stride + i); });
    }
  };
  if (line == 0 || line == Side - 1) {
    const int64_t offset = line == 0 ? 0 : (Taps - 1) * taps.stride;
    each_vector([=](const float* row) HWY_ATTR { return load(row + offset); });
    return;
  }
  const auto point = static_cast<float>(Axis::point(static_cast<int>(line - 1) / 2));
  const Vector x = splat(line % 2 == 1 ? point : -point);
  const Vector square = hn::Mul(x, x);
  each_vector([=](const float* row) HWY_ATTR {
    const Vector linear = hn::MulAdd(load(row + taps.stride), x, load(row));
    return Taps == 3 ? hn::MulAdd(load(row + 2 * taps.stride), square, linear) : linear;
  });
}

template <class Axis, bool IsWhole>
HWY_NOINLINE void winograd_output_tile(const WinogradTile& given, const ColumnTerms& terms,
                                       Bounds bounds) {
  constexpr int kSide = Axis::kSide;
  constexpr bool kPairs = std::is_same_v<Axis, PairTransforms>;
  constexpr int kOutputs = Axis::kOutputs;
  const WinogradTile tile = given;
  for (int64_t channel = 0; channel < tile.channels; channel += kLanes) {
    Vector half_done[kOutputs][kSide];
    const float* from = tile.points.data + channel;
    for (int x = 0; x < kSide; ++x) {
      Vector column[kSide];
      HEXRUN_UNROLL
      for (int y = 0; y < kSide; ++y, from += tile.points.stride) {
        column[y] = load(from);
      }
      Axis::outputs(column, [&](int y, Vector value) HWY_ATTR { half_done[y][x] = value; });
    }
    const Vector shift = load(terms.bias + channel);
    const Vector scale = kPairs ? hn::Mul(load(terms.scales + channel), splat(terms.scale)) : shift;
    for (int y = 0; y < kOutputs; ++y) {
      float* cell = tile.image + y * tile.steps.rows + channel;
      Axis::outputs(half_done[y], [&](int x, Vector value) HWY_ATTR {
        if constexpr (kPairs) {
          value = hn::MulAdd(Axis::to_real(value), scale, shift);
        } else {
          value = hn::Add(value, shift);
        }
        if (IsWhole || (y < tile.end.rows && x < tile.end.columns)) {
          store(clamp(value, splat(bounds.low), splat(bounds.high)), cell,
                IsWhole ? kLanes : tile.channels - channel);
        }
        cell += tile.steps.columns;
      });
    }
  }
}

template <class Axis>
void winograd_outputs(const WinogradTile& tile, const ColumnTerms& terms, Bounds bounds) {
  constexpr int kOutputs = Axis::kOutputs;
  const bool is_whole =
      tile.end.rows >= kOutputs && tile.end.columns >= kOutputs && tile.channels % kLanes == 0;
  return is_whole ? winograd_output_tile<Axis, true>(tile, terms, bounds)
                  : winograd_output_tile<Axis, false>(tile, terms, bounds);
}

template <int Side, int Taps>
inline constexpr WinogradKernels kWinograd{Side,
                                           Taps,
                                           Word::kFloat,
                                           Transforms<Side, Taps>::gains(),
                                           winograd_inputs<Transforms<Side, Taps>>,
                                           winograd_weights<Side, Taps>,
                                           winograd_outputs<Transforms<Side, Taps>>};

inline constexpr std::array kWinogradKernels{
    kWinograd<4, 3>,
    kWinograd<6, 3>,
    kWinograd<8, 3>,
    kWinograd<6, 2>,
    kWinograd<8, 2>,
    WinogradKernels{6, 3, Word::kPair, Square{}, winograd_inputs<PairTransforms>,
                    winograd_pair_weights, winograd_outputs<PairTransforms>}};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
