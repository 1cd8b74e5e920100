// The micro-kernels of reductions, searches and scans for any type, as loops that the compiler
// vectorises. Sums and products are held in 64 bits.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_REDUCTION_TYPED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_REDUCTION_TYPED_INL
#undef HEXRUN_CPU_REDUCTION_TYPED_INL
#else
#define HEXRUN_CPU_REDUCTION_TYPED_INL
#endif

#include <cmath>

#include "cpu/reduction/kernels.hpp"
#include "cpu/runtime/cancellation.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE const T* row_of(RowsOf<const void> rows, int64_t row) {
  return static_cast<const T*>(rows.data) + row * rows.stride;
}

/// A long loop polls for cancellation after this many steps.
inline constexpr int64_t kPolledSteps = 1 << 12;

HWY_INLINE void poll_at_step(int64_t step, int64_t width) {
  if (HWY_UNLIKELY(step % kPolledSteps == kPolledSteps - 1)) {
    poll_cancellation(kPolledSteps * width);
  }
}

// A *fold* has the type of its elements and of its total, the total's start, and its step.

template <class T, bool IsProduct>
struct ArithmeticFold {
  using Element = T;
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  static constexpr Total kStart = IsProduct ? 1 : 0;
  static HWY_INLINE Total step(Total total, Total x) { return IsProduct ? total * x : total + x; }
};

template <class T, bool Smallest, bool IsFlag = false>
struct ExtremeFold {
  using Element = T;
  using Total = T;
  static constexpr bool kIsSmallest = Smallest;
  using Limits = std::numeric_limits<T>;
  static constexpr T kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static constexpr T kStart = Smallest ? (IsFlag ? 1 : kTop) : kBottom;

  /// This is true if either is a NaN.
  static HWY_INLINE bool is_beyond(T x, T bound) { return !(Smallest ? x >= bound : x <= bound); }
  static HWY_INLINE bool replaces(T x, T best) { return !std::isnan(best) & is_beyond(x, best); }
  static HWY_INLINE T step(T total, T x) { return replaces(x, total) ? x : total; }
};

/// Folds each of a few columns into its total.
template <class Fold>
HWY_INLINE void fold_down(Extent extent, RowsOf<const void> input, typename Fold::Total* totals) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const auto* from = row_of<typename Fold::Element>(input, row);
    HEXRUN_SIMD_LOOP
    for (int64_t i = 0; i < extent.columns; ++i) {
      totals[i] = Fold::step(totals[i], static_cast<typename Fold::Total>(from[i]));
    }
    poll_at_step(row, extent.columns);
  }
}

/// A long row is first folded as a matrix of a few vectors' width.
template <class Fold>
typename Fold::Total fold_along(const typename Fold::Element* row, int64_t count) {
  using Total = typename Fold::Total;
  constexpr int64_t kWidth = 16 * kLanes / sizeof(Total);
  Total total = Fold::kStart;
  const int64_t rows = count / kWidth;
  if (rows > 0) {
    std::array<Total, kWidth> totals;
    totals.fill(Fold::kStart);
    fold_down<Fold>({rows, kWidth}, {row, kWidth}, totals.data());
    for (const Total part : totals) {
      total = Fold::step(total, part);
    }
  }
  for (int64_t i = rows * kWidth; i < count; ++i) {
    total = Fold::step(total, static_cast<Total>(row[i]));
  }
  return total;
}

template <class T, class Total>
HWY_INLINE T scaled(Total total, double scale) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(total * scale);
  } else {
    return static_cast<T>(total);
  }
}

template <class Fold>
void fold_rows(Extent extent, RowsOf<const void> input, double scale, void* output) {
  using T = typename Fold::Element;
  for (int64_t row = 0; row < extent.rows; ++row) {
    static_cast<T*>(output)[row] =
        scaled<T>(fold_along<Fold>(row_of<T>(input, row), extent.columns), scale);
  }
}

template <class Fold>
void fold_columns(Extent extent, RowsOf<const void> input, double scale, void* output) {
  using T = typename Fold::Element;
  std::array<typename Fold::Total, kMaxReducedColumns> totals;
  std::fill_n(totals.begin(), extent.columns, Fold::kStart);
  fold_down<Fold>(extent, input, totals.data());
  for (int64_t i = 0; i < extent.columns; ++i) {
    static_cast<T*>(output)[i] = scaled<T>(totals[i], scale);
  }
}

/// Skips whole vectors of floats that are not beyond the bound, and returns where it stopped.
template <bool Smallest>
HWY_INLINE int64_t skip_floats_within(const float* elements, float bound, int64_t begin,
                                      int64_t end) {
  const auto within = [&](int64_t i) HWY_ATTR {
    return Smallest ? hn::Ge(load(elements + i), splat(bound))
                    : hn::Le(load(elements + i), splat(bound));
  };
  while (begin + 4 * kLanes <= end &&
         hn::AllTrue(kFloats,
                     hn::And(hn::And(within(begin), within(begin + kLanes)),
                             hn::And(within(begin + 2 * kLanes), within(begin + 3 * kLanes))))) {
    begin += 4 * kLanes;
  }
  for (; begin + kLanes <= end; begin += kLanes) {
    if (!hn::AllTrue(kFloats, within(begin))) {
      return begin + hn::FindFirstTrue(kFloats, hn::Not(within(begin)));
    }
  }
  return begin;
}

/// Returns the first index from `begin` whose element is wanted, or `end`.
template <class T, class IsWanted>
HWY_INLINE int64_t find_first(const T* elements, int64_t begin, int64_t end,
                              const IsWanted& is_wanted) {
  constexpr int64_t kBlock = 8 * kLanes;
  for (; begin + kBlock <= end; begin += kBlock) {
    std::conditional_t<sizeof(T) == 8, int64_t, int32_t> found = 0;
#pragma omp simd reduction(| : found)
    for (int64_t i = 0; i < kBlock; ++i) {
      found |= is_wanted(elements[begin + i]) ? 1 : 0;
    }
    if (found != 0) {
      break;
    }
  }
  return std::find_if(elements + begin, elements + end, is_wanted) - elements;
}

template <class Fold>
int64_t find_beyond(const void* elements, int64_t bound, int64_t begin, int64_t end) {
  using T = typename Fold::Element;
  const auto* line = static_cast<const T*>(elements);
  if constexpr (std::is_same_v<T, float>) {
    begin = skip_floats_within<Fold::kIsSmallest>(line, line[bound], begin, end);
    if (begin + kLanes <= end) {
      return begin;
    }
  }
  return find_first(line, begin, end,
                    [limit = line[bound]](T x) HWY_ATTR { return Fold::is_beyond(x, limit); });
}

/// Finds the extreme, and then where it is.
template <class Fold>
void search_rows(Extent extent, RowsOf<const void> input, bool last, int64_t* output) {
  using T = typename Fold::Element;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const T* line = row_of<T>(input, row);
    const auto is_extreme = [extreme = fold_along<Fold>(line, extent.columns)](T x) {
      return (x == extreme) | std::isnan(x);
    };
    const std::reverse_iterator end(line + extent.columns);
    output[row] = last ? std::find_if(end, end + extent.columns, is_extreme).base() - line - 1
                       : find_first(line, 0, extent.columns, is_extreme);
  }
}

template <class Fold>
void search_columns(Extent extent, RowsOf<const void> input, bool last, int64_t* output) {
  using T = typename Fold::Element;
  using Index = std::conditional_t<sizeof(T) == 8, int64_t, uint32_t>;
  std::array<T, kMaxReducedColumns> best;
  std::array<Index, kMaxReducedColumns> places;
  const int64_t start = last ? extent.rows - 1 : 0;
  std::copy_n(row_of<T>(input, start), extent.columns, best.begin());
  std::fill_n(places.begin(), extent.columns, start);
  for (int64_t step = 1; step < extent.rows; ++step) {
    const int64_t row = last ? start - step : step;
    const T* from = row_of<T>(input, row);
    HEXRUN_SIMD_LOOP
    for (int64_t i = 0; i < extent.columns; ++i) {
      // A select would become a masked store, which is slow on AMD's cores.
      const Index keeps = Fold::replaces(from[i], best[i]) ? 0 : ~Index{};
      places[i] = (places[i] & keeps) | (static_cast<Index>(row) & ~keeps);
      best[i] = Fold::step(best[i], from[i]);
    }
    poll_at_step(step, extent.columns);
  }
  std::copy_n(places.begin(), extent.columns, output);
}

template <class Fold>
void scan_columns(Extent extent, RowsOf<const void> input, bool exclusive, RowsOf<void> output) {
  using T = typename Fold::Element;
  using Total = typename Fold::Total;
  auto* to = static_cast<T*>(output.data);
  if (exclusive) {
    std::fill_n(std::exchange(to, to + output.stride), extent.columns,
                static_cast<T>(Fold::kStart));
    --extent.rows;
  }
  // A strip of one column in a wider tensor is rounded as its neighbours are.
  if (extent.columns == 1 && std::abs(output.stride) == 1) {
    Total total = Fold::kStart;
    for (int64_t row = 0; row < extent.rows; ++row) {
      total = Fold::step(total, static_cast<Total>(*row_of<T>(input, row)));
      to[row * output.stride] = static_cast<T>(total);
      poll_at_step(row, 1);
    }
    return;
  }
  // A short sum of floats needs no more digits than they have, so it continues from its last row.
  constexpr int64_t kMaxFloatRows = 256;
  if (std::is_same_v<Fold, ArithmeticFold<float, false>> && extent.rows > 0 &&
      extent.rows <= kMaxFloatRows) {
    std::copy_n(row_of<T>(input, 0), extent.columns, to);
    for (int64_t row = 1; row < extent.rows; ++row, to += output.stride) {
      const T* from = row_of<T>(input, row);
      HEXRUN_SIMD_LOOP
      for (int64_t i = 0; i < extent.columns; ++i) {
        to[output.stride + i] = to[i] + from[i];
      }
    }
    return;
  }
  std::array<Total, kMaxScannedColumns> totals;
  std::fill_n(totals.begin(), extent.columns, Fold::kStart);
  for (int64_t row = 0; row < extent.rows; ++row, to += output.stride) {
    const T* from = row_of<T>(input, row);
    HEXRUN_SIMD_LOOP
    for (int64_t i = 0; i < extent.columns; ++i) {
      totals[i] = Fold::step(totals[i], static_cast<Total>(from[i]));
      to[i] = static_cast<T>(totals[i]);
    }
    poll_at_step(row, extent.columns);
  }
}

template <class Fold>
constexpr ReductionRow reduction_row(base::OpKind op,
                                     hxr_dtype dtype = dtype_of<typename Fold::Element>()) {
  return {op, dtype, fold_rows<Fold>, fold_columns<Fold>};
}

template <class T, bool IsFlag = false>
constexpr auto extreme_rows() {
  const hxr_dtype dtype = IsFlag ? HXR_BOOL : dtype_of<T>();
  return std::array{reduction_row<ExtremeFold<T, false>>(base::OpKind::kReduceMax, dtype),
                    reduction_row<ExtremeFold<T, true, IsFlag>>(base::OpKind::kReduceMin, dtype)};
}

template <class... T>
constexpr auto number_rows() {
  return joined(std::array{reduction_row<ArithmeticFold<T, false>>(base::OpKind::kReduceSum)...,
                           reduction_row<ArithmeticFold<T, true>>(base::OpKind::kReduceProd)...},
                extreme_rows<T>()...);
}

template <bool Smallest, class... T>
constexpr auto search_table() {
  return std::array{SearchRow{dtype_of<T>(), Smallest, search_rows<ExtremeFold<T, Smallest>>,
                              search_columns<ExtremeFold<T, Smallest>>,
                              find_beyond<ExtremeFold<T, Smallest>>}...};
}

template <class... T>
constexpr auto scan_table() {
  return std::array{
      ScanRow{base::OpKind::kCumSum, dtype_of<T>(), scan_columns<ArithmeticFold<T, false>>}...,
      ScanRow{base::OpKind::kCumProd, dtype_of<T>(), scan_columns<ArithmeticFold<T, true>>}...};
}

inline constexpr auto kTypedReductionRows =
    joined(std::array{reduction_row<ArithmeticFold<float, true>>(base::OpKind::kReduceProd)},
           number_rows<int32_t, int64_t, double>(), extreme_rows<uint8_t>(),
           extreme_rows<uint8_t, true>());

inline constexpr auto kSearchRows =
    joined(search_table<false, float, double, int32_t, int64_t, uint8_t>(),
           search_table<true, float, double, int32_t, int64_t, uint8_t>());

inline constexpr auto kScanRows = scan_table<float, double, int32_t, int64_t>();

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
