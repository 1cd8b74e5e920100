// The micro-kernels of attention. `kernels.hpp` has their contract.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_ATTENTION_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_ATTENTION_KERNELS_INL
#undef HEXRUN_CPU_ATTENTION_KERNELS_INL
#else
#define HEXRUN_CPU_ATTENTION_KERNELS_INL
#endif

#include "cpu/attention/kernels.hpp"
#include "cpu/simd/approximations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

HWY_INLINE Vector capped_score(Vector score, float softcap) {
  return softcap == 0 ? score
                      : hn::Mul(hyperbolic_tangent(hn::Div(score, splat(softcap))), splat(softcap));
}

/// What is taken from the scores before their exponential. A query that has seen no key yet has a
/// peak of -∞, which would make them NaN.
HWY_INLINE Vector finite_peak(Vector peak) {
  return hn::IfThenZeroElse(hn::Eq(peak, splat(-kInfinity)), peak);
}

/// Computes Sᵀ = K Qᵀ and then Yᵀ = Vᵀ Pᵀ, so that K and V are the operands whose elements are
/// broadcast, and may have any strides.
class ManyQueries {
 public:
  static constexpr int kVectors = HWY_TARGET == HWY_NEON ? 4 : 2;
  static constexpr int64_t kRows = kVectors * kLanes;

  /// A block's values, of 64 channels, and its scores fit the first-level cache.
  static constexpr int64_t kKeys = 72;

  static void run(const AttentionArgs& args) {
    multiply<kSpan, false>({args.keys.data, args.keys.stride, 1, args.key_size}, args.count,
                           args.scaled_queries, nullptr, args.scores);
    HWY_ALIGN float fades[kRows];
    for (int v = 0; v < kVectors; ++v) {
      store(update_softmax(args, v * kLanes), fades + v * kLanes);
    }
    multiply<kSpan, true>({args.values.data, 1, args.values.stride, args.count}, args.value_size,
                          args.scores, fades, args.sums);
  }

 private:
  static constexpr int kSpan = 6;

  struct Broadcasts {
    const float* data;
    int64_t row_stride;
    int64_t k_stride;
    int64_t k;
  };

  /// C[row] = Σ over k of A[row, k] x B[k], plus fades x C[row] if it `Accumulates`. The rows of B
  /// and C have `kRows` lanes.
  template <int Span, bool Accumulates>
  static HWY_NOINLINE void multiply(Broadcasts a, int64_t rows, const float* b, const float* fades,
                                    float* c) {
    for (; rows >= Span; rows -= Span, a.data += Span * a.row_stride, c += Span * kRows) {
      Vector sums[Span][kVectors];
      for_each_index<Span * kVectors>(
          [&](auto i) HWY_ATTR { sums[i / kVectors][i % kVectors] = hn::Zero(kFloats); });
      const float* column = a.data;
      const int64_t row_stride = Accumulates ? 1 : a.row_stride;
      const int64_t k_stride = Accumulates ? a.k_stride : 1;
#pragma GCC unroll 2
      for (const float* lanes = b; lanes != b + a.k * kRows; lanes += kRows, column += k_stride) {
        Vector others[kVectors];
        for_each_index<kVectors>([&](auto v) HWY_ATTR { others[v] = load(lanes + v * kLanes); });
        HEXRUN_UNROLL
        for (int row = 0; row < Span; ++row) {
          const Vector one = splat(column[row * row_stride]);
          HEXRUN_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            sums[row][v] = multiply_add(sums[row][v], one, others[v]);
          }
        }
      }
      for_each_index<Span * kVectors>([&](auto i) HWY_ATTR {
        Vector sum = sums[i / kVectors][i % kVectors];
        if constexpr (Accumulates) {
          sum = hn::MulAdd(load(c + i * kLanes), load(fades + i % kVectors * kLanes), sum);
        }
        store(sum, c + i * kLanes);
      });
    }
    if constexpr (Span > 1) {
      if (rows > 0) {
        multiply<Span == kSpan ? 4 : Span / 2, Accumulates>(a, rows, b, fades, c);
      }
    }
  }

  /// Turns the scores of a vector of queries into weights, and returns the fade.
  static HWY_INLINE Vector update_softmax(const AttentionArgs& args, int64_t lane) {
    float* const scores = args.scores + lane;
    const int64_t end = args.count * kRows;
    if (args.bias != nullptr || args.softcap != 0) {
      for (int64_t i = 0; i < end; i += kRows) {
        const Vector score = capped_score(load(scores + i), args.softcap);
        store(args.bias != nullptr ? hn::Add(score, load(args.bias + lane + i)) : score,
              scores + i);
      }
    }
    const Vector old_peak = load(args.peaks + lane);
    Vector peak = old_peak;
    for (int64_t i = 0; i < end; i += kRows) {
      peak = max_or_second(load(scores + i), peak);
    }
    const Vector base = finite_peak(peak);
    Vector total = hn::Zero(kFloats);
#pragma GCC unroll 2
    for (int64_t i = 0; i < end; i += kRows) {
      const Vector weight = small_exponential(hn::Sub(load(scores + i), base));
      total = hn::Add(total, weight);
      store(weight, scores + i);
    }
    const Vector fade = small_exponential(hn::Sub(old_peak, base));
    store(peak, args.peaks + lane);
    store(hn::MulAdd(load(args.totals + lane), fade, total), args.totals + lane);
    return fade;
  }
};

/// Its time is that of reading K and V. As a GEMV does, it fills the memory's bus by reading four
/// runs of a block side by side, and it does all the queries' work on a key as that arrives.
class FewQueries {
 public:
  static constexpr int64_t kRows = 3;
  static constexpr int64_t kKeys = 480;

  static void run(const AttentionArgs& args) {
    static constexpr std::array kByRows{run_rows<1>, run_rows<2>, run_rows<3>};
    kByRows[args.queries - 1](args);
  }

 private:
  static constexpr int kStreams = 4;

  template <int Rows>
  static void run_rows(const AttentionArgs& args) {
    const int64_t gap = args.count / (kStreams * kLanes) * kLanes;
    for (int64_t key = 0; key < gap; key += kLanes) {
      make_scores<Rows, kStreams>(args, key, gap);
    }
    for (int64_t key = kStreams * gap; key < args.count; key += kLanes) {
      make_scores<Rows, 1>(args, key, 0);
    }
    for (int row = 0; row < Rows; ++row) {
      update_softmax(args, row);
    }
    const int64_t quarter = args.count / kStreams;
    for (int64_t key = 0; key < quarter; ++key) {
      add_values<Rows, kStreams>(args, key, quarter);
    }
    for (int64_t key = kStreams * quarter; key < args.count; ++key) {
      add_values<Rows, 1>(args, key, 0);
    }
  }

  /// Returns a vector whose lane i is the sum of the lanes of `vectors[i]`.
  template <int Count>
  static HWY_INLINE Vector sum_each(const Vector* vectors) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (Count > 1) {
      const Vector low = sum_each<Count / 2>(vectors);
      const Vector high = sum_each<Count / 2>(vectors + Count / 2);
#if HWY_TARGET == HWY_AVX2
      if constexpr (Count < kLanes) {
        return Vector{_mm256_hadd_ps(low.raw, high.raw)};
      }
      return hn::Add(hn::ConcatLowerLower(kFloats, high, low),
                     hn::ConcatUpperUpper(kFloats, high, low));
#else
      return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
#endif
    }
#endif
    return vectors[0];
  }

  /// Calls `visit(channel, count)` for each vector of a head. Only the last may be partial.
  template <class Visit>
  static HWY_INLINE void for_each_part(int64_t size, const Visit& visit) {
    int64_t channel = 0;
    for (; channel + kLanes <= size; channel += kLanes) {
      visit(channel, kLanes);
    }
    if (HWY_UNLIKELY(channel < size)) {
      visit(channel, size - channel);
    }
  }

  /// Makes the scores of a vector of keys in each run. Those beyond the block repeat its last.
  template <int Rows, int Streams>
  static HWY_INLINE void make_scores(const AttentionArgs& args, int64_t first, int64_t gap) {
    const int64_t size = args.key_size;
    const int64_t step = gap * args.keys.stride;
    Vector products[Rows * Streams][kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const float* key = args.keys.data + HWY_MIN(first + lane, args.count - 1) * args.keys.stride;
      Vector dots[Rows * Streams];
      for_each_index<Rows * Streams>([&](auto i) HWY_ATTR { dots[i] = hn::Zero(kFloats); });
      for_each_part(size, [&](int64_t channel, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
        Vector queries[Rows];
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          queries[row] = load(args.scaled_queries + row * size + channel, count);
        }
        HEXRUN_UNROLL
        for (int i = 0; i < Streams; ++i) {
          const Vector part = load(key + i * step + channel, count);
          HEXRUN_UNROLL
          for (int row = 0; row < Rows; ++row) {
            dots[row * Streams + i] = multiply_add(dots[row * Streams + i], part, queries[row]);
          }
        }
      });
      for_each_index<Rows * Streams>([&](auto i) HWY_ATTR { products[i][lane] = dots[i]; });
    }
    for (int i = 0; i < Rows * Streams; ++i) {
      store(sum_each<kLanes>(products[i]),
            args.scores + i / Streams * kKeys + first + i % Streams * gap);
    }
  }

  /// Turns a query's scores into weights, and fades its sums.
  static HWY_NOINLINE void update_softmax(const AttentionArgs& args, int row) {
    float* const scores = args.scores + row * kKeys;
    const Vector old_peak = splat(args.peaks[row]);
    Vector peak = old_peak;
    for (int64_t i = 0; i < args.count; i += kLanes) {
      Vector score = capped_score(load(scores + i), args.softcap);
      if (args.bias != nullptr) {
        score = hn::Add(score, load(args.bias + row * kKeys + i));
      }
      const auto is_key = hn::FirstN(kFloats, HWY_MIN(args.count - i, kLanes));
      score = hn::IfThenElse(is_key, score, splat(-kInfinity));
      peak = max_or_second(score, peak);
      store(score, scores + i);
    }
    peak = max_of_lanes(peak);
    const Vector base = finite_peak(peak);
    Vector total = hn::Zero(kFloats);
    for (int64_t i = 0; i < args.count; i += kLanes) {
      const Vector weight = small_exponential(hn::Sub(load(scores + i), base));
      total = hn::Add(total, weight);
      store(weight, scores + i);
    }
    const float fade = hn::GetLane(small_exponential(hn::Sub(old_peak, base)));
    args.peaks[row] = hn::GetLane(peak);
    args.totals[row] = args.totals[row] * fade + sum_of_lanes(total);
    const float* sums = args.sums + row * args.value_size;
    fill_row(args.sums + row * args.value_size, args.value_size,
             [&](int64_t i, int64_t count)
                 HWY_ATTR { return hn::Mul(load(sums + i, count), splat(fade)); });
  }

  /// Adds one key's values from each run.
  template <int Rows, int Streams>
  static HWY_INLINE void add_values(const AttentionArgs& args, int64_t first, int64_t gap) {
    const int64_t size = args.value_size;
    const int64_t step = gap * args.values.stride;
    const float* values = args.values.data + first * args.values.stride;
    float* const all_sums = args.sums;
    Vector weights[Rows * Streams];
    for_each_index<Rows * Streams>([&](auto i) HWY_ATTR {
      weights[i] = splat(args.scores[i / Streams * kKeys + first + i % Streams * gap]);
    });
    for_each_part(size, [&](int64_t channel, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      Vector sums[Rows];
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        sums[row] = load(all_sums + row * size + channel, count);
      }
      HEXRUN_UNROLL
      for (int i = 0; i < Streams; ++i) {
        const Vector part = load(values + i * step + channel, count);
        HEXRUN_UNROLL
        for (int row = 0; row < Rows; ++row) {
          sums[row] = multiply_add(sums[row], part, weights[row * Streams + i]);
        }
      }
      HEXRUN_UNROLL
      for (int row = 0; row < Rows; ++row) {
        store(sums[row], all_sums + row * size + channel, count);
      }
    });
  }
};

inline void rotate(const float* from, const float* cosines, const float* sines, int64_t width,
                   bool is_interleaved, float* to) {
  if (is_interleaved) {
    for (int64_t i = 0; i < width; i += 2) {
      to[i] = from[i] * cosines[i] - from[i + 1] * sines[i];
      to[i + 1] = from[i + 1] * cosines[i + 1] + from[i] * sines[i + 1];
    }
    return;
  }
  const int64_t half = width / 2;
  for (int64_t i = 0; i < half; i += kLanes) {
    const auto part = [&](const float* row) HWY_ATTR { return load(row + i, half - i); };
    const Vector a = part(from);
    const Vector b = part(from + half);
    store(hn::NegMulAdd(b, part(sines), hn::Mul(a, part(cosines))), to + i, half - i);
    store(hn::MulAdd(a, part(sines + half), hn::Mul(b, part(cosines + half))), to + half + i,
          half - i);
  }
}

extern constexpr AttentionKernels kAttentionKernels{
    .many = {ManyQueries::kRows, ManyQueries::kKeys, true, ManyQueries::run},
    .few = {FewQueries::kRows, FewQueries::kKeys, false, FewQueries::run},
    .rotate = rotate,
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
