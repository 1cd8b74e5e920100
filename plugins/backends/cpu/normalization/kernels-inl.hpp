// The micro-kernels of softmax and layer norm, which pass over each row while it is in the cache.
//
//   softmax:     y = exp(x - max(x)) / sum(exp(x - max(x)))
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

/// Calls `visit(begin, end)` for each chunk of a row. A chunk is short enough to sum in fp32.
template <class Visit>
HWY_INLINE void for_each_chunk(int64_t columns, const Visit& visit) {
  constexpr int64_t kChunk = 1024 * kLanes;
  for (int64_t begin = 0; begin < columns; begin += kChunk) {
    if (HWY_UNLIKELY(begin > 0)) {
      poll_cancellation(kChunk);
    }
    visit(begin, HWY_MIN(begin + kChunk, columns));
  }
}

/// Folds `term(index, count)`, a vector of `count` lanes, from `i` up to `columns`. Four totals
/// hide the latency.
template <class Term, class Combine>
HWY_INLINE Vector fold_row(int64_t i, int64_t columns, Vector neutral, const Term& term,
                           const Combine& combine) {
  Vector totals[4] = {neutral, neutral, neutral, neutral};
  for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
    HEXRUN_UNROLL
    for (int v = 0; v < 4; ++v) {
      totals[v] = combine(totals[v], term(i + v * kLanes, kLanes));
    }
  }
  for (; i < columns; i += kLanes) {
    const auto inside = hn::FirstN(kFloats, HWY_MIN(columns - i, kLanes));
    totals[0] = combine(totals[0], hn::IfThenElse(inside, term(i, columns - i), neutral));
  }
  return combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
}

template <class Term>
HWY_INLINE float sum_row(int64_t columns, const Term& term) {
  const auto plus = [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); };
  double total = 0;
  for_each_chunk(columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    total += sum_of_lanes(fold_row(begin, end, hn::Zero(kFloats), term, plus));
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
  const Vector largest = hn::MaxOfLanes(kFloats, peaks);
  const float total = sum_row(columns, [=](int64_t i, int64_t count) HWY_ATTR {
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

/// The mean is found roughly and then corrected, so that a mean far from 0 costs no precision.
inline void layer_norm_row(const LayerNormParameters& norm, int64_t columns, const float* from,
                           float* to) {
  const auto mean_of = [=](const auto& term) HWY_ATTR {
    return sum_row(columns, term) / static_cast<float>(columns);
  };
  Vector rough = hn::Zero(kFloats);
  Vector rest = rough;
  const auto centred = [&](int64_t i, int64_t count) HWY_ATTR {
    return hn::Sub(hn::Sub(load(from + i, count), rough), rest);
  };
  if (!norm.keeps_mean) {
    rough = splat(mean_of(centred));
    rest = splat(mean_of(centred));
  }
  const float variance = mean_of([&](int64_t i, int64_t count) HWY_ATTR {
    const Vector difference = centred(i, count);
    return hn::Mul(difference, difference);
  });
  const Vector inverse = splat(1 / std::sqrt(variance + norm.epsilon));
  for_each_chunk(columns, [&](int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t i = begin; i < end; i += kLanes) {
      const int64_t left = end - i;
      Vector y = hn::Mul(centred(i, left), inverse);
      y = norm.scale != nullptr ? hn::Mul(y, load(norm.scale + i, left)) : y;
      store(norm.shift != nullptr ? hn::Add(y, load(norm.shift + i, left)) : y, to + i, left);
    }
  });
}

inline void layer_norm(const LayerNormParameters& norm, Extent extent, ConstRows input,
                       Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    layer_norm_row(norm, extent.columns, input.data + row * input.stride,
                   output.data + row * output.stride);
  }
}

inline constexpr NormalizationKernels kNormalizationKernels{softmax, layer_norm};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
