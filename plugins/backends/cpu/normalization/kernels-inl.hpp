// The micro-kernels of softmax and layer norm, which pass over each row while it is in the cache.
//
//   softmax:     y = exp(x - max(x)) / sum(exp(x - max(x)))
//   log-softmax: y = s - log1p(sum(exp(s)) - 1), where s = x - max(x)
//   layer norm:  y = (x - mean) / sqrt(mean((x - mean)^2) + epsilon) x scale + shift

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_NORMALIZATION_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_NORMALIZATION_KERNELS_INL
#undef HEXRUN_CPU_NORMALIZATION_KERNELS_INL
#else
#define HEXRUN_CPU_NORMALIZATION_KERNELS_INL
#endif

#include <cmath>

#include "cpu/normalization/kernels.hpp"
#include "cpu/runtime/cancellation.hpp"
#include "cpu/simd/approximations-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Calls `visit(begin, end)` for each chunk of a row. A chunk is short enough to sum in fp32,
/// with that many vectors of totals.
template <int Totals = 4, class Visit>
HWY_INLINE void for_each_chunk(int64_t columns, const Visit& visit) {
  constexpr int64_t kChunk = 256 * Totals * kLanes;
  for (int64_t begin = 0; begin < columns; begin += kChunk) {
    if (HWY_UNLIKELY(begin > 0)) {
      poll_cancellation(kChunk);
    }
    visit(begin, HWY_MIN(begin + kChunk, columns));
  }
}

/// Folds `term(index, count)`, a vector of `count` lanes, from `i` up to `columns`. Several totals
/// hide the latency. A long term hides it by itself, and needs the registers.
template <int Totals = 4, class Term, class Combine>
HWY_INLINE Vector fold_row(int64_t i, int64_t columns, Vector neutral, const Term& term,
                           const Combine& combine) {
  Vector totals[4] = {neutral, neutral, neutral, neutral};
  for (; i + Totals * kLanes <= columns; i += Totals * kLanes) {
    HEXRUN_UNROLL
    for (int v = 0; v < Totals; ++v) {
      totals[v] = combine(totals[v], term(i + v * kLanes, kLanes));
    }
  }
  for (; i < columns; i += kLanes) {
    const auto inside = hn::FirstN(kFloats, HWY_MIN(columns - i, kLanes));
    totals[0] = combine(totals[0], hn::IfThenElse(inside, term(i, columns - i), neutral));
  }
  return Totals == 1 ? totals[0]
                     : combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
}

template <int Totals = 4, class Term>
HWY_INLINE float sum_row(int64_t columns, const Term& term) {
  const auto plus = [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); };
  double total = 0;
  for_each_chunk<Totals>(columns, [&](int64_t begin, int64_t end) HWY_ATTR HEXRUN_INLINE_LAMBDA {
    total += sum_of_lanes(fold_row<Totals>(begin, end, hn::Zero(kFloats), term, plus));
  });
  return static_cast<float>(total);
}

/// The maximum ignores a NaN, which then reaches the whole row through the sum.
inline void softmax_row(int64_t columns, const float* from, float scale, const float* mask,
                        float* to) {
  const auto score = [=](int64_t i, int64_t count) HWY_ATTR {
    const Vector scaled = hn::Mul(load(from + i, count), splat(scale));
    return mask != nullptr ? hn::Add(scaled, load(mask + i, count)) : scaled;
  };
  const auto keep_score = [=](int64_t i, int64_t count) HWY_ATTR {
    const Vector value = score(i, count);
    store(value, to + i, count);
    return value;
  };
  const auto larger = [](Vector a, Vector b) HWY_ATTR { return max_or_second(b, a); };
  Vector peaks = splat(-kInfinity);
  for_each_chunk(columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    peaks = fold_row(begin, end, peaks, keep_score, larger);
  });
  const Vector largest = max_of_lanes(peaks);
  const float total = sum_row<1>(columns, [=](int64_t i, int64_t count) HWY_ATTR {
    const Vector power = small_exponential(hn::Sub(load(to + i, count), largest));
    store(power, to + i, count);
    return power;
  });
  const Vector inverse = splat(1 / total);
  for_each_chunk(columns, [=](int64_t begin, int64_t end) HWY_ATTR {
    fill_row(to + begin, end - begin, [=](int64_t i, int64_t count) HWY_ATTR {
      return hn::Mul(load(to + begin + i, count), inverse);
    });
  });
}

inline void softmax(Extent extent, ConstRows input, float scale, ConstRows mask, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    softmax_row(extent.columns, input.data + row * input.stride, scale,
                mask.data != nullptr ? mask.data + row * mask.stride : nullptr,
                output.data + row * output.stride);
  }
}

/// The largest element adds exactly 1 to the sum, which would round the small terms away. So such
/// elements are counted apart.
struct SplitExponential {
  HWY_INLINE explicit SplitExponential(Vector shifted) {
    const auto is_largest = hn::Eq(shifted, hn::Zero(kFloats));
    one = hn::IfThenElseZero(is_largest, splat(1.0F));
    rest = hn::IfThenZeroElse(is_largest, small_exponential(shifted));
  }

  Vector one;
  Vector rest;
};

/// The exponentials leave the memory idle, so that pass fetches the output and the `next` row.
inline void log_softmax_row(int64_t columns, const float* from, const float* next, float* to) {
  const auto element = [=](int64_t i, int64_t count) HWY_ATTR { return load(from + i, count); };
  const auto larger = [](Vector a, Vector b) HWY_ATTR { return max_or_second(b, a); };
  Vector peaks = splat(-kInfinity);
  for_each_chunk(columns, [&](int64_t begin, int64_t end)
                              HWY_ATTR { peaks = fold_row(begin, end, peaks, element, larger); });
  const Vector largest = max_of_lanes(peaks);
  Vector ones = hn::Zero(kFloats);
  const float rest = sum_row<1>(columns, [&](int64_t i, int64_t count) HWY_ATTR {
    __builtin_prefetch(to + i, 1, 2);
    __builtin_prefetch(next + i, 0, 2);
    const SplitExponential power(hn::Sub(element(i, count), largest));
    ones =
        hn::Add(ones, count >= kLanes ? power.one
                                      : hn::IfThenElseZero(hn::FirstN(kFloats, count), power.one));
    return power.rest;
  });
  const Vector logarithm = logarithm_of_one_plus(splat(sum_of_lanes(ones) - 1 + rest));
  for_each_chunk(columns, [=](int64_t begin, int64_t end) HWY_ATTR {
    fill_row(to + begin, end - begin, [=](int64_t i, int64_t count) HWY_ATTR {
      return hn::Sub(hn::Sub(element(begin + i, count), largest), logarithm);
    });
  });
}

inline void log_softmax(Extent extent, ConstRows input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    log_softmax_row(extent.columns, from, from + input.stride, output.data + row * output.stride);
  }
}

/// Turns one vector of each row into its softmax, or the logarithm of that, in place.
template <bool IsLog>
HWY_INLINE void softmax_down(int64_t rows, Rows column) {
  const auto for_each_row = [&](const auto& change) HWY_ATTR HEXRUN_INLINE_LAMBDA {
    for (float *at = column.data, *end = at + rows * column.stride; at != end;
         at += column.stride) {
      change(load(at), at);
    }
  };
  Vector largest = splat(-kInfinity);
  for_each_row([&](Vector x, float*) HWY_ATTR { largest = max_or_second(x, largest); });
  Vector total = hn::Zero(kFloats);
  Vector ones = splat(-1.0F);
  for_each_row([&](Vector x, float* at) HWY_ATTR {
    const Vector shifted = hn::Sub(x, largest);
    const SplitExponential split(shifted);
    const Vector power = IsLog ? split.rest : small_exponential(shifted);
    ones = hn::Add(ones, split.one);
    total = hn::Add(total, power);
    store(IsLog ? shifted : power, at);
  });
  const Vector common =
      IsLog ? logarithm_of_one_plus(hn::Add(ones, total)) : hn::Div(splat(1.0F), total);
  for_each_row([&](Vector x, float* at)
                   HWY_ATTR { store(IsLog ? hn::Sub(x, common) : hn::Mul(x, common), at); });
}

/// The rows are gathered first. They are often a power of two apart, and so would share a few sets
/// of the cache.
inline void softmax_columns(Extent extent, ConstRows input, bool is_log, float* scratch,
                            Rows output) {
  const Rows held{scratch, (extent.columns + kLanes - 1) / kLanes * kLanes};
  for (int64_t row = 0; row < extent.rows; ++row) {
    for_each_vector(extent.columns, [=](int64_t i, int64_t count) HWY_ATTR {
      store(load(input.data + row * input.stride + i, count), held.data + row * held.stride + i);
    });
  }
  for (int64_t i = 0; i < extent.columns; i += kLanes) {
    is_log ? softmax_down<true>(extent.rows, {held.data + i, held.stride})
           : softmax_down<false>(extent.rows, {held.data + i, held.stride});
  }
  map_rows(extent, held, output, [](Vector x) HWY_ATTR { return x; });
}

/// x less its mean is (x - rough) - rest, in that order.
struct RowMoments {
  float rough = 0;
  float rest = 0;
  float variance = 0;
};

/// The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983). The first pass has found the
/// mean roughly, and this one corrects it, so that a mean far from 0 costs no precision.
HWY_INLINE RowMoments moments_of(int64_t columns, const float* from, float rough, bool keeps_mean) {
  const auto element = [=](int64_t i, int64_t count) HWY_ATTR { return load(from + i, count); };
  double sum = 0;
  double squares = 0;
  for_each_chunk(columns, [&](int64_t i, int64_t end) HWY_ATTR {
    constexpr int kTotals = 4;
    const Vector zero = hn::Zero(kFloats);
    Vector totals[2][kTotals] = {{zero, zero, zero, zero}, {zero, zero, zero, zero}};
    const auto add = [&](int v, Vector difference) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      totals[0][v] = hn::Add(totals[0][v], difference);
      totals[1][v] = hn::MulAdd(difference, difference, totals[1][v]);
    };
    for (; i + kTotals * kLanes <= end; i += kTotals * kLanes) {
      HEXRUN_UNROLL
      for (int v = 0; v < kTotals; ++v) {
        add(v, hn::Sub(load(from + i + v * kLanes), splat(rough)));
      }
    }
    for (; i < end; i += kLanes) {
      const auto inside = hn::FirstN(kFloats, HWY_MIN(end - i, kLanes));
      add(0, hn::IfThenElseZero(inside, hn::Sub(element(i, end - i), splat(rough))));
    }
    const auto total = [](const Vector(&parts)[kTotals]) HWY_ATTR {
      return sum_of_lanes(hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])));
    };
    sum += total(totals[0]);
    squares += total(totals[1]);
  });
  const double rest = keeps_mean ? 0 : sum / static_cast<double>(columns);
  const double variance = squares / static_cast<double>(columns) - rest * rest;
  return {rough, static_cast<float>(rest), static_cast<float>(variance < 0 ? 0 : variance)};
}

HWY_INLINE void normalize_row(const LayerNormParameters& norm, int64_t row, int64_t columns,
                              const float* from, RowMoments moments, float* to) {
  const Vector inverse = splat(1 / std::sqrt(moments.variance + norm.epsilon));
  const auto write = [&](const auto& finish) HWY_ATTR HEXRUN_INLINE_LAMBDA {
    for_each_chunk(columns, [&](int64_t begin, int64_t end) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      fill_row(
          to + begin, end - begin, [=](int64_t i, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
            const Vector centred = hn::Sub(
                hn::Sub(load(from + begin + i, count), splat(moments.rough)), splat(moments.rest));
            return finish(hn::Mul(centred, inverse), begin + i, count);
          });
    });
  };
  if (norm.is_per_row) {
    const Vector scale = splat(norm.scale != nullptr ? norm.scale[row] : 1);
    const Vector shift = splat(norm.shift != nullptr ? norm.shift[row] : -0.0F);
    write([=](Vector y, int64_t, int64_t) HWY_ATTR { return hn::MulAdd(y, scale, shift); });
  } else {
    write([=](Vector y, int64_t i, int64_t count) HWY_ATTR {
      y = norm.scale != nullptr ? hn::Mul(y, load(norm.scale + i, count)) : y;
      return norm.shift != nullptr ? hn::Add(y, load(norm.shift + i, count)) : y;
    });
  }
}

/// Each pass waits for the sum of the one before. So short rows take each pass together, which
/// overlaps their waits.
inline void layer_norm(const LayerNormParameters& given, Extent extent, ConstRows input,
                       Rows output) {
  constexpr int64_t kMostRows = 16;
  constexpr int64_t kCachedElements = 2048;
  const LayerNormParameters norm = given;
  const int64_t columns = extent.columns;
  const int64_t together = std::clamp<int64_t>(kCachedElements / (columns + 1), 1, kMostRows);
  for (int64_t first = 0; first < extent.rows; first += together) {
    const int64_t rows = std::min(together, extent.rows - first);
    const auto row_at = [&](int64_t row) { return input.data + (first + row) * input.stride; };
    std::array<RowMoments, kMostRows> moments;
    for (int64_t row = 0; row < rows && !norm.keeps_mean; ++row) {
      const auto element = [from = row_at(row)](int64_t i, int64_t count)
                               HWY_ATTR { return load(from + i, count); };
      moments[row].rough = sum_row(columns, element) / static_cast<float>(columns);
    }
    for (int64_t row = 0; row < rows; ++row) {
      moments[row] = moments_of(columns, row_at(row), moments[row].rough, norm.keeps_mean);
    }
    for (int64_t row = 0; row < rows; ++row) {
      normalize_row(norm, first + row, columns, row_at(row), moments[row],
                    output.data + (first + row) * output.stride);
    }
  }
}

extern constexpr NormalizationKernels kNormalizationKernels{softmax, log_softmax, softmax_columns,
                                                            layer_norm};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
