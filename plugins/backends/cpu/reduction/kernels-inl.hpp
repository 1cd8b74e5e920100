// The micro-kernels of sums, maxima and minima of floats. A long sum is pairwise: each half is
// summed by itself, so the error grows with the logarithm of the length (Higham, "The Accuracy of
// Floating Point Summation", 1993).

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_REDUCTION_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_REDUCTION_KERNELS_INL
#undef HEXRUN_CPU_REDUCTION_KERNELS_INL
#else
#define HEXRUN_CPU_REDUCTION_KERNELS_INL
#endif

#include "cpu/reduction/typed-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int64_t kMaxSequentialRows = 64;

/// The halving meets each row in exactly one part of 4,096 to 8,191 rows, and counts it there.
HWY_INLINE void poll_while_halving(int64_t rows, int64_t columns) {
  constexpr int64_t kPolledRows = 4096;
  if (HWY_UNLIKELY(rows >= kPolledRows && rows < 2 * kPolledRows)) {
    poll_cancellation(rows * columns);
  }
}

template <base::OpKind Kind>
HWY_INLINE Vector neutral() {
  if constexpr (Kind == base::OpKind::kReduceSum) {
    return hn::Zero(kFloats);
  }
  return splat(Kind == base::OpKind::kReduceMax ? -kInfinity : kInfinity);
}

template <base::OpKind Kind>
HWY_INLINE Vector combine(Vector a, Vector b) {
  if constexpr (Kind == base::OpKind::kReduceSum) {
    return hn::Add(a, b);
  }
  return Kind == base::OpKind::kReduceMax ? maximum(a, b) : minimum(a, b);
}

/// Combines the first `width` floats of a few rows, lane by lane.
template <base::OpKind Kind>
HWY_INLINE Vector combine_rows(ConstRows input, int64_t rows, int64_t width) {
  Vector even = neutral<Kind>();
  Vector odd = rows % 2 == 1 ? load(input.data + (rows - 1) * input.stride, width) : even;
  for (int64_t row = 0; row + 1 < rows; row += 2) {
    even = combine<Kind>(even, load(input.data + row * input.stride, width));
    odd = combine<Kind>(odd, load(input.data + (row + 1) * input.stride, width));
  }
  return combine<Kind>(even, odd);
}

/// Rows are halved until the cache holds them, since they are read a vector's width at a time.
template <base::OpKind Kind>
void reduce_each_column(Extent extent, ConstRows input, float scale, float* output) {
  HWY_ALIGN float rest[kMaxReducedColumns];
  const int64_t half = extent.rows > kMaxSequentialRows / 2 ? extent.rows / 2 : 0;
  if (half > 0) {
    poll_while_halving(extent.rows, extent.columns);
    reduce_each_column<Kind>({half, extent.columns}, input, 1, output);
    reduce_each_column<Kind>({extent.rows - half, extent.columns},
                             {input.data + half * input.stride, input.stride}, 1, rest);
  }
  fill_row(output, extent.columns, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vector total =
        half > 0 ? combine<Kind>(load(output + i, count), load(rest + i, count))
                 : combine_rows<Kind>({input.data + i, input.stride}, extent.rows, count);
    return hn::Mul(total, splat(scale));
  });
}

/// Combines a row into one vector. Several totals hide the latency.
template <base::OpKind Kind>
Vector combine_row(const float* row, int64_t count) {
  constexpr int kTotals = 4;
  constexpr int64_t kStep = kTotals * kLanes;
  if (count > kMaxSequentialRows * kStep) {
    poll_while_halving(count / kStep, kStep);
    const int64_t half = count / kStep / 2 * kStep;
    return combine<Kind>(combine_row<Kind>(row, half), combine_row<Kind>(row + half, count - half));
  }
  Vector totals[kTotals] = {neutral<Kind>(), neutral<Kind>(), neutral<Kind>(), neutral<Kind>()};
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    HEXRUN_UNROLL
    for (int v = 0; v < kTotals; ++v) {
      totals[v] = combine<Kind>(totals[v], load(row + i + v * kLanes));
    }
  }
  for (; i < count; i += kLanes) {
    const auto inside = hn::FirstN(kFloats, HWY_MIN(count - i, kLanes));
    totals[0] =
        combine<Kind>(totals[0], hn::IfThenElse(inside, load(row + i, count - i), neutral<Kind>()));
  }
  return combine<Kind>(combine<Kind>(totals[0], totals[1]), combine<Kind>(totals[2], totals[3]));
}

template <base::OpKind Kind>
HWY_INLINE float combine_lanes(Vector v) {
  if constexpr (Kind == base::OpKind::kReduceSum) {
    return sum_of_lanes(v);
  }
  const Vector extreme = Kind == base::OpKind::kReduceMax ? max_of_lanes(v) : min_of_lanes(v);
  return hn::AllFalse(kFloats, hn::IsNaN(v)) ? hn::GetLane(extreme) : NAN;
}

template <base::OpKind Kind>
void reduce_float_rows(Extent extent, RowsOf<const void> input, double scale, void* output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Vector total = combine_row<Kind>(row_of<float>(input, row), extent.columns);
    static_cast<float*>(output)[row] = combine_lanes<Kind>(total) * static_cast<float>(scale);
  }
}

template <base::OpKind Kind>
void reduce_float_columns(Extent extent, RowsOf<const void> input, double scale, void* output) {
  reduce_each_column<Kind>(extent, {row_of<float>(input, 0), input.stride},
                           static_cast<float>(scale), static_cast<float*>(output));
}

template <base::OpKind Kind>
inline constexpr ReductionRow kFloatReduction{Kind, HXR_F32, reduce_float_rows<Kind>,
                                              reduce_float_columns<Kind>};

inline constexpr auto kReductionRows = joined(
    std::array{kFloatReduction<base::OpKind::kReduceSum>, kFloatReduction<base::OpKind::kReduceMax>,
               kFloatReduction<base::OpKind::kReduceMin>},
    kTypedReductionRows);

extern constexpr ReductionKernels kReductionKernels{kReductionRows, kSearchRows, kScanRows};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
