// Packs columns of B into one panel, [K / KR][width][KR], for `GemmKernel::pack`.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_GEMM_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_GEMM_PACK_INL
#undef HEXRUN_CPU_GEMM_PACK_INL
#else
#define HEXRUN_CPU_GEMM_PACK_INL
#endif

#include <cstring>

#include "cpu/copy/kernels-inl.hpp"
#include "cpu/gemm/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Interleaves each two rows of a row-major int16 matrix. Returns the number of rows done.
inline int64_t pack_row_pairs(const PackArgs& args, int64_t width, int16_t* panel) {
  const hn::CappedTag<int16_t, 8> d;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(d));
  int64_t k = 0;
  for (; k + 2 <= args.k; k += 2, panel += 2 * width) {
    const int16_t* upper = static_cast<const int16_t*>(args.b) + k * args.k_stride;
    const int16_t* lower = upper + args.k_stride;
    int64_t n = 0;
    for (; n + kStep <= args.n; n += kStep) {
      hn::StoreInterleaved2(hn::LoadU(d, upper + n), hn::LoadU(d, lower + n), d, panel + 2 * n);
    }
    for (; n < args.n; ++n) {
      panel[2 * n] = upper[n];
      panel[2 * n + 1] = lower[n];
    }
  }
  return k;
}

/// Packs as many rows as the layout lets it move in vectors or in groups of KR, and returns their
/// number.
template <class Weight, int Kr>
int64_t pack_quickly(const PackArgs& args, int64_t width, Weight* panel) {
  constexpr bool kGroupIsX32 = Kr * sizeof(Weight) == 4;
  const int64_t groups = args.k / Kr;
  if (kGroupIsX32 && Kr == 1 && args.n_stride == 1) {
    copy_x32({groups, args.n}, {args.b, args.k_stride}, {panel, width});
    return args.k;
  }
  if constexpr (std::is_same_v<Weight, int16_t> && Kr == 2) {
    if (args.n_stride == 1) {
      return pack_row_pairs(args, width, panel);
    }
  }
  if (args.k_stride != 1) {
    return 0;
  }
  if (kGroupIsX32 && args.n_stride % Kr == 0) {
    transpose_x32({groups, args.n}, {args.b, args.n_stride / Kr}, {panel, width});
    return groups * Kr;
  }
  for (int64_t group = 0; group < groups; ++group) {
    const Weight* from = static_cast<const Weight*>(args.b) + group * Kr;
    for (int64_t n = 0; n < args.n; ++n) {
      std::memcpy(panel + (group * width + n) * Kr, from + n * args.n_stride, Kr * sizeof(Weight));
    }
  }
  return groups * Kr;
}

template <class Weight, int Kr>
void pack_panel(const PackArgs& given, void* destination) {
  const PackArgs args = given;
  const int64_t width = (args.n + kLanes - 1) / kLanes * kLanes;
  const int64_t padded_k = (args.k + Kr - 1) / Kr * Kr;
  auto* panel = static_cast<Weight*>(destination);
  if (args.n < width || args.k < padded_k) {
    std::fill_n(panel, padded_k * width, Weight{});
  }
  for (int64_t k = pack_quickly<Weight, Kr>(args, width, panel); k < args.k; ++k) {
    const Weight* from = static_cast<const Weight*>(args.b) + k * args.k_stride;
    Weight* to = panel + k / Kr * Kr * width + k % Kr;
    for (int64_t n = 0; n < args.n; ++n) {
      to[n * Kr] = from[n * args.n_stride];
    }
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
