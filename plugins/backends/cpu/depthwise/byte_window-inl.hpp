// The micro-kernels of poolings from bytes to bytes.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_DEPTHWISE_BYTE_WINDOW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_DEPTHWISE_BYTE_WINDOW_INL
#undef HEXRUN_CPU_DEPTHWISE_BYTE_WINDOW_INL
#else
#define HEXRUN_CPU_DEPTHWISE_BYTE_WINDOW_INL
#endif

#include "cpu/depthwise/kernels.hpp"
#include "cpu/quantization/requantize-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Calls `visit` with the address of each tap of a window.
template <class Visit>
HWY_INLINE void for_each_tap(const ByteWindowArgs& args, const uint8_t* first, const Visit& visit) {
  for (int64_t y = 0; y < args.taps.rows; ++y) {
    for (int64_t x = 0; x < args.taps.columns; ++x) {
      visit(first + y * args.tap_strides.rows + x * args.tap_strides.columns);
    }
  }
}

/// Gives each column the greatest of its taps if `D` has bytes, and their sum as unsigned bytes if
/// it has shorts. The columns must fill a tile. A last, partial one is moved back.
template <int Vectors, class D>
HWY_INLINE void fold_columns(D d, const ByteWindowArgs& args, const uint8_t* input, int64_t columns,
                             hn::TFromD<D>* output) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kIsMax = sizeof(hn::TFromD<D>) == 1;
  const hn::Rebind<uint8_t, D> bytes;
  const auto flip = hn::Set(bytes, args.from.sign_flip);
  for (int64_t next = 0; next < columns; next += Vectors * kStep) {
    const int64_t column = HWY_MIN(next, columns - Vectors * kStep);
    hn::Vec<D> totals[Vectors];
    for_each_index<Vectors>([&](auto v) HWY_ATTR { totals[v] = hn::Zero(d); });
    for_each_tap(args, input + column, [&](const uint8_t* tap) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      HEXRUN_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto unsigned_bytes = hn::Xor(hn::LoadU(bytes, tap + v * kStep), flip);
        if constexpr (kIsMax) {
          totals[v] = hn::Max(totals[v], unsigned_bytes);
        } else {
          totals[v] = hn::Add(totals[v], hn::PromoteTo(d, unsigned_bytes));
        }
      }
    });
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      if constexpr (kIsMax) {
        totals[v] = hn::Xor(totals[v], flip);
      }
      hn::StoreU(totals[v], d, output + column + v * kStep);
    }
  }
}

/// Takes the widest tile that the columns fill.
template <class Total>
HWY_INLINE void fold_row(const ByteWindowArgs& args, const uint8_t* input, int64_t columns,
                         Total* output) {
  const hn::ScalableTag<Total> wide;
  const hn::CappedTag<Total, 16 / sizeof(Total)> narrow;
  const auto fills = [=](size_t lanes) { return columns >= static_cast<int64_t>(lanes); };
  if (fills(4 * hn::MaxLanes(wide))) {
    fold_columns<4>(wide, args, input, columns, output);
  } else if (fills(hn::MaxLanes(wide))) {
    fold_columns<1>(wide, args, input, columns, output);
  } else if (fills(hn::MaxLanes(narrow))) {
    fold_columns<1>(narrow, args, input, columns, output);
  } else {
    fold_columns<1>(hn::CappedTag<Total, 1>(), args, input, columns, output);
  }
}

/// At stride 1, dense pixels are one long row.
HWY_INLINE Extent joined_pixels(const ByteWindowArgs& args) {
  const bool is_dense = args.input.stride == args.channels && args.output.stride == args.channels;
  return is_dense ? Extent{1, args.pixels * args.channels} : Extent{args.pixels, args.channels};
}

inline void max_of_bytes(const ByteWindowArgs& given) {
  const ByteWindowArgs args = given;
  const Extent extent = joined_pixels(args);
  for (int64_t row = 0; row < extent.rows; ++row) {
    fold_row(args, args.input.data + row * args.input.stride, extent.columns,
             args.output.data + row * args.output.stride);
  }
}

/// Turns integer sums into means, in steps of the output. Each vector has `count` columns.
///
/// Those sums are exact. But a mean may lie on a tie between two bytes, as a quarter of those of a
/// 2x2 window do, and in the separate operators and other runtimes the rounding of floats then
/// decides it. So a tile that is within their error of a tie is summed again as they sum it.
template <int Vectors>
HWY_INLINE void average_tile(const ByteWindowArgs& args, const Requantization& to,
                             const uint8_t* input, const uint16_t* sums, int64_t count,
                             Vector (&steps)[Vectors]) {
  const auto taps = static_cast<float>(args.taps.rows * args.taps.columns);
  const float ratio = args.from.scale * to.inverse_scale;
  const Vector margin = splat(0.5F - (taps + 8) * 0x1p-16F * ratio);
  auto is_clear = hn::FirstN(kFloats, kLanes);
  HEXRUN_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const auto sum = hn::LoadU(hn::Rebind<uint16_t, Floats>(), sums + v * kLanes);
    steps[v] = hn::Mul(hn::Sub(hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, sum)),
                               splat(taps * static_cast<float>(args.from.zero))),
                       splat(ratio * args.scale));
    is_clear = hn::And(is_clear, hn::Lt(hn::AbsDiff(steps[v], hn::Round(steps[v])), margin));
  }
  if (hn::AllTrue(kFloats, is_clear)) {
    return;
  }
  for_each_index<Vectors>([&](auto v) HWY_ATTR { steps[v] = hn::Zero(kFloats); });
  for_each_tap(args, input, [&](const uint8_t* tap) HWY_ATTR HEXRUN_INLINE_LAMBDA {
    HEXRUN_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      steps[v] = hn::Add(steps[v], load_reals(args.from, tap + v * kLanes, count));
    }
  });
  HEXRUN_UNROLL
  for (Vector& sum : steps) {
    sum = hn::Div(hn::Mul(sum, splat(args.scale)), splat(args.to.scale));
  }
}

inline void average_of_bytes(const ByteWindowArgs& given) {
  constexpr int64_t kBlock = 512;
  const ByteWindowArgs args = given;
  const Requantization to(args.to);
  const Extent extent = joined_pixels(args);
  uint16_t sums[kBlock] = {};
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t first = 0; first < extent.columns; first += kBlock) {
      const int64_t columns = HWY_MIN(kBlock, extent.columns - first);
      const uint8_t* input = args.input.data + row * args.input.stride + first;
      uint8_t* output = args.output.data + row * args.output.stride + first;
      fold_row(args, input, columns, sums);
      int64_t i = 0;
      for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
        Vector steps[4];
        average_tile(args, to, input + i, sums + i, kLanes, steps);
        store_steps<1, 4>(to, [&](int v) HWY_ATTR { return steps[v]; }, {output + i});
      }
      for (; i < columns; i += kLanes) {
        Vector steps[1];
        average_tile(args, to, input + i, sums + i, columns - i, steps);
        store_bytes(lane_bytes(to, steps[0]), output + i, columns - i);
      }
    }
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
