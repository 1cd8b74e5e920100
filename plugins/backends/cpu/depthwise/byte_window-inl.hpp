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
/// it has shorts. The columns must fill a vector. A last, partial one is moved back.
template <class D>
HWY_INLINE void fold_columns(D d, const ByteWindowArgs& args, const uint8_t* input, int64_t columns,
                             hn::TFromD<D>* totals) {
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(D()));
  constexpr bool kIsMax = sizeof(hn::TFromD<D>) == 1;
  const hn::Rebind<uint8_t, D> bytes;
  const auto flip = hn::Set(bytes, args.from.sign_flip);
  for (int64_t next = 0; next < columns; next += kStep) {
    const int64_t column = HWY_MIN(next, columns - kStep);
    auto total = hn::Zero(d);
    for_each_tap(args, input + column, [&](const uint8_t* tap) HWY_ATTR {
      const auto unsigned_bytes = hn::Xor(hn::LoadU(bytes, tap), flip);
      if constexpr (kIsMax) {
        total = hn::Max(total, unsigned_bytes);
      } else {
        total = hn::Add(total, hn::PromoteTo(d, unsigned_bytes));
      }
    });
    if constexpr (kIsMax) {
      total = hn::Xor(total, flip);
    }
    hn::StoreU(total, d, totals + column);
  }
}

/// Takes the widest vector that the columns fill.
template <class Total>
HWY_INLINE void fold_row(const ByteWindowArgs& args, const uint8_t* input, int64_t columns,
                         Total* totals) {
  const hn::ScalableTag<Total> wide;
  const hn::CappedTag<Total, 8> narrow;
  if (columns >= static_cast<int64_t>(hn::MaxLanes(wide))) {
    fold_columns(wide, args, input, columns, totals);
  } else if (columns >= static_cast<int64_t>(hn::MaxLanes(narrow))) {
    fold_columns(narrow, args, input, columns, totals);
  } else {
    fold_columns(hn::CappedTag<Total, 1>(), args, input, columns, totals);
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

/// The mean of `count` columns, as `dequantize` and a pooling of floats round it.
HWY_INLINE Vector mean_of_reals(const ByteWindowArgs& args, const uint8_t* input, int64_t count) {
  Vector sum = hn::Zero(kFloats);
  for_each_tap(args, input, [&](const uint8_t* tap) HWY_ATTR {
    sum = hn::Add(sum, load_reals(args.from, tap, count));
  });
  return hn::Mul(sum, splat(args.scale));
}

// The sums are exact integers. A mean that lies on a tie between two bytes, as a quarter of those
// of a 2x2 window do, is another matter: the rounding of floats decides it in the separate
// operators, and in other runtimes. So a vector that is within their error of a tie is summed again
// as floats.
inline void average_of_bytes(const ByteWindowArgs& given) {
  constexpr int64_t kBlock = 512;
  const ByteWindowArgs args = given;
  const Requantization bounds(args.to);
  const auto taps = static_cast<float>(args.taps.rows * args.taps.columns);
  const float multiplier = args.from.scale * args.scale;
  const float error_in_steps = (taps + 8) * 0x1p-16F * args.from.scale * bounds.inverse_scale;
  const Extent extent = joined_pixels(args);
  uint16_t sums[kBlock] = {};
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int64_t first = 0; first < extent.columns; first += kBlock) {
      const int64_t columns = HWY_MIN(kBlock, extent.columns - first);
      const uint8_t* input = args.input.data + row * args.input.stride + first;
      fold_row(args, input, columns, sums);
      const auto mean_at = [&](int64_t i, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
        const auto sum = hn::LoadU(hn::Rebind<uint16_t, Floats>(), sums + i);
        const Vector mean = hn::Mul(hn::Sub(hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, sum)),
                                            splat(taps * static_cast<float>(args.from.zero))),
                                    splat(multiplier));
        const Vector steps = hn::Mul(mean, splat(bounds.inverse_scale));
        const auto is_clear =
            hn::Lt(hn::AbsDiff(steps, hn::Round(steps)), splat(0.5F - error_in_steps));
        return hn::AllTrue(kFloats, is_clear) ? mean : mean_of_reals(args, input + i, count);
      };
      quantize_row(bounds, args.to.scale, columns, mean_at,
                   args.output.data + row * args.output.stride + first);
    }
  }
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
