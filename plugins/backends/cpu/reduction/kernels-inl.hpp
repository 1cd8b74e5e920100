// The micro-kernels of sums, maxima and minima. A long sum is pairwise: each half is summed by
// itself, so the error grows with the logarithm of the length (Higham, "The Accuracy of Floating
// Point Summation", 1993).

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_REDUCTION_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_REDUCTION_KERNELS_INL
#undef HEXRUN_CPU_REDUCTION_KERNELS_INL
#else
#define HEXRUN_CPU_REDUCTION_KERNELS_INL
#endif

#include "cpu/reduction/kernels.hpp"
#include "cpu/runtime/cancellation.hpp"
#include "cpu/simd/vector-inl.hpp"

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

/// Combines the first `width` floats of each row, lane by lane.
template <base::OpKind Kind>
Vector combine_rows(ConstRows input, int64_t rows, int64_t width) {
  if (rows > kMaxSequentialRows) {
    poll_while_halving(rows, kLanes);
    const int64_t half = rows / 2;
    const ConstRows rest{input.data + half * input.stride, input.stride};
    return combine<Kind>(combine_rows<Kind>(input, half, width),
                         combine_rows<Kind>(rest, rows - half, width));
  }
  Vector total = neutral<Kind>();
  for (int64_t row = 0; row < rows; ++row) {
    total = combine<Kind>(total, load(input.data + row * input.stride, width));
  }
  return total;
}

/// Rows are halved until the cache holds them, since they are read a vector's width at a time.
template <base::OpKind Kind>
void reduce_each_column(Extent extent, ConstRows input, float scale, float* output) {
  HWY_ALIGN float rest[kMaxReducedColumns];
  const int64_t half = extent.rows > kMaxSequentialRows ? extent.rows / 2 : 0;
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

template <base::OpKind Kind>
void reduce_each_row(Extent extent, ConstRows input, float scale, float* output) {
  const int64_t vectors = extent.columns / kLanes;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    HWY_ALIGN float lanes[kLanes];
    store(combine_rows<Kind>({from, kLanes}, vectors, kLanes), lanes);
    Vector total = neutral<Kind>();
    for (const float lane : lanes) {
      total = combine<Kind>(total, splat(lane));
    }
    for (int64_t i = vectors * kLanes; i < extent.columns; ++i) {
      total = combine<Kind>(total, splat(from[i]));
    }
    output[row] = hn::GetLane(total) * scale;
  }
}

template <base::OpKind Kind>
inline constexpr ReductionRow kReductionRow{Kind, reduce_each_row<Kind>, reduce_each_column<Kind>};

inline constexpr std::array kReductionRows{
    kReductionRow<base::OpKind::kReduceSum>,
    kReductionRow<base::OpKind::kReduceMax>,
    kReductionRow<base::OpKind::kReduceMin>,
};
inline constexpr ReductionKernels kReductionKernels{kReductionRows};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
