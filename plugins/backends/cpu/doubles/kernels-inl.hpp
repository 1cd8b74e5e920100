// The micro-kernel of a matmul in f64, by outer products as in `gemm/`.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_DOUBLES_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_DOUBLES_KERNELS_INL
#undef HEXRUN_CPU_DOUBLES_KERNELS_INL
#else
#define HEXRUN_CPU_DOUBLES_KERNELS_INL
#endif

#include "cpu/doubles/kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

using Doubles = hn::ScalableTag<double>;
inline constexpr auto kDoubleLanes = static_cast<int64_t>(hn::MaxLanes(Doubles()));
inline constexpr int64_t kDoubleNr = 2 * kDoubleLanes;

template <int Rows>
HWY_INLINE void double_tile(int64_t columns, int64_t k, RowsOf<const double> a, const double* b,
                            RowsOf<double> c) {
  const Doubles d;
  hn::Vec<Doubles> sums[2 * Rows];
  HEXRUN_UNROLL
  for (auto& sum : sums) {
    sum = hn::Zero(d);
  }
#pragma GCC unroll 2
  for (int64_t i = 0; i < k; ++i, b += kDoubleNr) {
    const auto left = hn::LoadU(d, b);
    const auto right = hn::LoadU(d, b + kDoubleLanes);
    HEXRUN_UNROLL
    for (int row = 0; row < Rows; ++row) {
      const auto factor = hn::Set(d, a.data[row * a.stride + i]);
      sums[2 * row] = hn::MulAdd(factor, left, sums[2 * row]);
      sums[2 * row + 1] = hn::MulAdd(factor, right, sums[2 * row + 1]);
    }
  }
  HEXRUN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    double* to = c.data + row * c.stride;
    if (HWY_LIKELY(columns == kDoubleNr)) {
      hn::StoreU(hn::Add(hn::LoadU(d, to), sums[2 * row]), d, to);
      hn::StoreU(hn::Add(hn::LoadU(d, to + kDoubleLanes), sums[2 * row + 1]), d, to + kDoubleLanes);
    } else {
      double terms[kDoubleNr];
      hn::StoreU(sums[2 * row], d, terms);
      hn::StoreU(sums[2 * row + 1], d, terms + kDoubleLanes);
      std::transform(to, to + columns, terms, to, std::plus());
    }
  }
}

inline void multiply_add_doubles(Extent extent, int64_t k, RowsOf<const double> a, const double* b,
                                 RowsOf<double> c) {
  int64_t row = 0;
  const auto do_tiles = [&]<int Rows>(std::integral_constant<int, Rows>) HWY_ATTR {
    for (; row + Rows <= extent.rows; row += Rows) {
      double_tile<Rows>(extent.columns, k, {a.data + row * a.stride, a.stride}, b,
                        {c.data + row * c.stride, c.stride});
    }
  };
  do_tiles(std::integral_constant<int, 6>());
  do_tiles(std::integral_constant<int, 4>());
  do_tiles(std::integral_constant<int, 1>());
}

extern constexpr DoubleKernels kDoubleKernels{kDoubleNr, multiply_add_doubles};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
