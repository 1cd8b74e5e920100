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

inline constexpr int kCompactVectors = 2;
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

/// Reads the scales and the zero points at the start of a block.
template <int Bits, class Stored, bool HasZeros>
struct BlockHeader {
  static constexpr bool kHasZeros = HasZeros;
  static constexpr int64_t kBytes = (HasZeros ? 2 : 1) * kCompactWidth * sizeof(Stored);

  static HWY_INLINE Vector scales(const std::byte* block, int v) {
    return load_widened<Stored>(block, v);
  }

  static HWY_INLINE Vector zeros(const std::byte* block, int v) {
    return HasZeros ? load_widened<Stored>(block, kCompactVectors + v) : splat(1 << (Bits - 1));
  }
};

/// Calls `run` with the layout's kind of `BlockHeader`.
template <int Bits, class Run>
HWY_INLINE void with_header(const CompactLayout& layout, const Run& run) {
  if (layout.parameter_type == HXR_BF16) {
    layout.has_zeros ? run(BlockHeader<Bits, hwy::bfloat16_t, true>())
                     : run(BlockHeader<Bits, hwy::bfloat16_t, false>());
  } else if (layout.parameter_type == HXR_F16) {
    layout.has_zeros ? run(BlockHeader<Bits, hwy::float16_t, true>())
                     : run(BlockHeader<Bits, hwy::float16_t, false>());
  } else {
    layout.has_zeros ? run(BlockHeader<Bits, float, true>())
                     : run(BlockHeader<Bits, float, false>());
  }
}

HWY_INLINE int64_t header_bytes(const CompactLayout& layout) {
  return kCompactWidth * layout.parameter_bytes() * (layout.has_zeros ? 2 : 1);
}

/// A block's header, decoded.
template <int Bits>
struct BlockParameters {
  /// Moves `at` on to the block's codes.
  HWY_INLINE BlockParameters(const CompactLayout& layout, const std::byte*& at) {
    with_header<Bits>(layout, [&](auto header) HWY_ATTR {
      HEXRUN_UNROLL
      for (int v = 0; v < kCompactVectors; ++v) {
        scales[v] = header.scales(at, v);
        zeros[v] = header.zeros(at, v);
      }
      at += header.kBytes;
    });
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

/// One row's sums for a panel of each stream.
using StreamSums = PanelSums[kWeightStreams];

/// Calls `visit(stream, vector)`, with both as constants.
template <class Visit>
HWY_INLINE void for_each_stream_vector(const Visit& visit) {
  HEXRUN_UNROLL
  for (int i = 0; i < kWeightStreams * kCompactVectors; ++i) {
    visit(i / kCompactVectors, i % kCompactVectors);
  }
}

/// Calls `multiply(panels, sums)` with a panel of each stream, until all are done. A stream that
/// has ended repeats the first one's panel.
template <class Multiply>
HWY_INLINE void for_each_round(const CompactArgs& args, const Multiply& multiply) {
  const int64_t panel_bytes = kCompactWidth * args.layout.column_bytes();
  const int64_t columns = args.extent.columns;
  int64_t offset = 0;
  for (int64_t first = 0; first < columns; first += kWeightStreams * kCompactWidth) {
    PanelStreams panels{};
    StreamSums sums;
    HEXRUN_UNROLL
    for (int i = 0; i < kWeightStreams; ++i) {
      const int stream = first + i * kCompactWidth < columns ? i : 0;
      panels[i] = args.b[stream] + offset;
      sums[i] = PanelSums(args.bias + first + stream * kCompactWidth);
    }
    multiply(panels, sums);
    HEXRUN_UNROLL
    for (int i = 0; i < kWeightStreams; ++i) {
      const int64_t column = first + i * kCompactWidth;
      sums[i].store_to(args.c.data + HWY_MIN(column, columns), columns - column);
    }
    offset += panel_bytes;
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
