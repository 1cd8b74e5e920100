// Reads the panels of compact weights, for the kernels in `floats-inl.hpp` and `int8-inl.hpp`.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_COMPACT_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_COMPACT_PANEL_INL
#undef HEXRUN_CPU_COMPACT_PANEL_INL
#else
#define HEXRUN_CPU_COMPACT_PANEL_INL
#endif

#include "cpu/compact/kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

inline constexpr int kCompactVectors = HWY_TARGET == HWY_NEON ? 4 : 2;
inline constexpr int64_t kCompactWidth = kCompactVectors * kLanes;

/// The bytes of one word of codes for each column of a panel.
inline constexpr int64_t kWordRowBytes = kCompactWidth * 4;

/// Loads a vector of floats from float, `hwy::bfloat16_t` or `hwy::float16_t`.
template <class Stored>
HWY_INLINE Vector load_widened(const std::byte* row, int v) {
  const Stored* from = reinterpret_cast<const Stored*>(row) + v * kLanes;
  if constexpr (std::is_same_v<Stored, float>) {
    return load(from);
  } else {
    return hn::PromoteTo(kFloats, hn::LoadU(hn::Rebind<Stored, Floats>(), from));
  }
}

HWY_INLINE IntegerVector load_words(const std::byte* row, int v) {
  return hn::LoadU(kIntegers, reinterpret_cast<const int32_t*>(row) + v * kLanes);
}

template <int Count>
HWY_INLINE IntegerVector shift_down(IntegerVector words) {
  return hn::BitCast(kIntegers,
                     hn::ShiftRight<Count>(hn::BitCast(hn::RebindToUnsigned<Floats>(), words)));
}

/// A GEMV reads its weights in one stream, which goes on into the next layer's. The hardware's
/// prefetcher stops at each page, and does not run far enough ahead to fill the bus.
HWY_INLINE void prefetch_weights(const std::byte* at, int64_t bytes) {
  constexpr int64_t kAhead = 2048;
  constexpr int64_t kLine = 64;
  HEXRUN_UNROLL
  for (int64_t i = 0; i < bytes; i += kLine) {
    __builtin_prefetch(at + kAhead + i);
  }
}

/// A block's scales and zero points.
template <int Bits>
struct BlockParameters {
  static constexpr float kDefaultZero = 1 << (Bits - 1);

  /// Moves `at` on to the block's codes.
  HWY_INLINE BlockParameters(const CompactLayout& layout, const std::byte*& at) {
    prefetch_weights(at, 1);
    read(layout.parameter_type, at, scales);
    if (layout.has_zeros) {
      read(layout.parameter_type, at, zeros);
    } else {
      for_each_index<kCompactVectors>([&](auto v) HWY_ATTR { zeros[v] = splat(kDefaultZero); });
    }
  }

  template <class Stored>
  static HWY_INLINE void read(const std::byte*& at, Vector (&to)[kCompactVectors]) {
    HEXRUN_UNROLL
    for (int v = 0; v < kCompactVectors; ++v) {
      to[v] = load_widened<Stored>(at, v);
    }
    at += kCompactWidth * sizeof(Stored);
  }

  static HWY_INLINE void read(hxr_dtype type, const std::byte*& at, Vector (&to)[kCompactVectors]) {
    if (type == HXR_BF16) {
      read<hwy::bfloat16_t>(at, to);
    } else if (type == HXR_F16) {
      read<hwy::float16_t>(at, to);
    } else {
      read<float>(at, to);
    }
  }

  Vector scales[kCompactVectors];
  Vector zeros[kCompactVectors];
};

/// One row's sums for one panel.
struct PanelSums {
  PanelSums() = default;

  HWY_INLINE explicit PanelSums(const float* bias) {
    for_each_index<kCompactVectors>([&](auto v) HWY_ATTR { sums[v] = load(bias + v * kLanes); });
  }

  /// `columns` may be more than a panel has.
  HWY_INLINE void store_to(float* row, int64_t columns) const {
    HEXRUN_UNROLL
    for (int v = 0; v < kCompactVectors; ++v) {
      if (columns > v * kLanes) {
        store(sums[v], row + v * kLanes, columns - v * kLanes);
      }
    }
  }

  Vector sums[kCompactVectors];
};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
