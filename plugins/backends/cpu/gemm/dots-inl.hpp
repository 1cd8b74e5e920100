// The fp32 micro-kernel for a B of very few columns, as a network's last layer often has. The usual
// kernel would leave most lanes empty. Here K lies across the lanes, and each result is a dot
// product.
//
// Its panel is [tap][n][k].

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_GEMM_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM_DOTS_INL
#undef HEXRUN_CPU_GEMM_DOTS_INL
#else
#define HEXRUN_CPU_GEMM_DOTS_INL
#endif

#include "cpu/gemm/microkernel-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int kDotsMr = 4;
inline constexpr int kDotsNr = 3;

inline void pack_dots(const PackArgs& args, void* panel) {
  for (int64_t n = 0; n < args.n; ++n) {
    for (int64_t k = 0; k < args.k; ++k) {
      static_cast<float*>(panel)[n * args.k + k] =
          static_cast<const float*>(args.b)[k * args.k_stride + n * args.n_stride];
    }
  }
}

/// The last tile repeats its last row.
template <int Columns>
HWY_NOINLINE void dots_tile(const GemmArgs& args, int64_t first_row, int64_t column) {
  Vector sums[kDotsMr * Columns];
  HEXRUN_UNROLL
  for (Vector& sum : sums) {
    sum = hn::Zero(kFloats);
  }
  const int64_t k = args.k;
  const float* b = static_cast<const float*>(args.b) + column / kDotsNr * args.panel_stride;
  for (int64_t tap = 0; tap < args.taps; ++tap, b += Columns * k) {
    const float* a[kDotsMr];
    HEXRUN_UNROLL
    for (int row = 0; row < kDotsMr; ++row) {
      a[row] = row_of_a<float>(args, tap, HWY_MIN(first_row + row, args.m - 1));
    }
    for_each_vector(k, [&](int64_t i, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      HEXRUN_UNROLL
      for (int j = 0; j < kDotsMr * Columns; ++j) {
        sums[j] = hn::MulAdd(load(a[j / Columns] + i, count), load(b + j % Columns * k + i, count),
                             sums[j]);
      }
    });
  }
  HEXRUN_UNROLL
  for (int j = 0; j < kDotsMr * Columns; ++j) {
    const Extent at{first_row + j / Columns, column + j % Columns};
    if (at.rows < args.m) {
      float x = sum_of_lanes(sums[j]) +
                (args.output_stage.bias != nullptr ? args.output_stage.bias[at.columns] : 0);
      x += args.residual.data != nullptr
               ? args.residual.data[at.rows * args.residual.stride + at.columns]
               : -0.0F;
      static_cast<float*>(args.c.data)[at.rows * args.c.stride + at.columns] =
          std::min(std::max(x, args.clamp.min), args.clamp.max);
    }
  }
}

inline void run_dots(const GemmArgs& args, Prefetch& /*prefetch*/) {
  constexpr std::array kByWidth{dots_tile<1>, dots_tile<2>, dots_tile<3>};
  for (int64_t row = 0; row < args.m; row += kDotsMr) {
    for (int64_t column = 0; column < args.n; column += kDotsNr) {
      kByWidth[std::min<int64_t>(args.n - column, kDotsNr) - 1](args, row, column);
    }
  }
}

inline constexpr GemmKernel kDotsRow{.name = "f32_dots",
                                     .input_type = HXR_F32,
                                     .weight_type = HXR_F32,
                                     .accumulator_type = HXR_F32,
                                     .mr = kDotsMr,
                                     .nr = kDotsNr,
                                     .kr = 1,
                                     .n_multiple = 1,
                                     .k_unroll = kLanes,
                                     .speedup = 1,
                                     .pack = pack_dots,
                                     .run = run_dots,
                                     .packs_by_tap = true};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
