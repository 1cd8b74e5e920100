// The micro-kernels of quantisation and dequantisation.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_QUANTIZATION_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_QUANTIZATION_KERNELS_INL
#undef HEXRUN_CPU_QUANTIZATION_KERNELS_INL
#else
#define HEXRUN_CPU_QUANTIZATION_KERNELS_INL
#endif

#include "cpu/quantization/requantize-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Stores a row of bytes. `real_at(index, count)` gives a vector of the numbers to quantise, which
/// are divided by the scale: see `divide_and_saturate`.
template <class RealAt>
HWY_INLINE void quantize_row(const Requantization to, float scale, int64_t columns,
                             const RealAt& real_at, uint8_t* bytes) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= columns; i += 4 * kLanes) {
    const auto steps_at = [&](int v) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      return hn::Div(real_at(i + v * kLanes, kLanes), splat(scale));
    };
    store_steps<1, 4>(to, steps_at, {bytes + i});
  }
  for (; i < columns; i += kLanes) {
    store_bytes(lane_bytes(to, hn::Div(real_at(i, columns - i), splat(scale))), bytes + i,
                columns - i);
  }
}

inline void quantize(ByteQuantization to, Extent extent, ConstRows input, ByteRows output) {
  if (input.stride == extent.columns && output.stride == extent.columns) {
    extent = {1, extent.rows * extent.columns};
  }
  const Requantization bounds(to);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = input.data + row * input.stride;
    quantize_row(
        bounds, to.scale, extent.columns,
        [=](int64_t i, int64_t count) HWY_ATTR { return load(from + i, count); },
        output.data + row * output.stride);
  }
}

inline void dequantize(ByteQuantization from, Extent extent, ConstByteRows input, Rows output) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* bytes = input.data + row * input.stride;
    fill_row(output.data + row * output.stride, extent.columns,
             [=](int64_t i, int64_t count) HWY_ATTR {
               return hn::Mul(load_steps(from, bytes + i, count), splat(from.scale));
             });
  }
}

inline void add_bytes(const QuantizedSum& given, Extent extent, ConstByteRows left,
                      ConstByteRows right, ByteRows output) {
  const QuantizedSum sum = given;
  const Requantization bounds(sum.to, sum.clamp);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* a = left.data + row * left.stride;
    const uint8_t* b = right.data + row * right.stride;
    const auto real_at = [&](int64_t i, int64_t count) HWY_ATTR HEXRUN_INLINE_LAMBDA {
      return hn::Add(load_reals(sum.left, a + i, count), load_reals(sum.right, b + i, count));
    };
    quantize_row(bounds, sum.to.scale, extent.columns, real_at, output.data + row * output.stride);
  }
}

inline void to_int16(ByteQuantization from, Extent extent, ConstByteRows input,
                     RowsOf<int16_t> output) {
  const hn::ScalableTag<int16_t> shorts;
  const hn::Rebind<uint8_t, decltype(shorts)> bytes;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(shorts));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* source = input.data + row * input.stride;
    int16_t* to = output.data + row * output.stride;
    int64_t i = 0;
    for (; i + kStep <= extent.columns; i += kStep) {
      const auto wide = hn::PromoteTo(
          shorts, hn::Xor(hn::LoadU(bytes, source + i), hn::Set(bytes, from.sign_flip)));
      hn::StoreU(hn::Sub(wide, hn::Set(shorts, static_cast<int16_t>(from.zero))), shorts, to + i);
    }
    for (; i < extent.columns; ++i) {
      to[i] = static_cast<int16_t>((source[i] ^ from.sign_flip) - from.zero);
    }
  }
}

inline void flip_bytes(uint8_t flip, Extent extent, ConstByteRows input, ByteRows output) {
  const hn::ScalableTag<uint8_t> bytes;
  constexpr auto kStep = static_cast<int64_t>(hn::MaxLanes(bytes));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = input.data + row * input.stride;
    uint8_t* to = output.data + row * output.stride;
    int64_t i = 0;
    for (; i + kStep <= extent.columns; i += kStep) {
      hn::StoreU(hn::Xor(hn::LoadU(bytes, from + i), hn::Set(bytes, flip)), bytes, to + i);
    }
    for (; i < extent.columns; ++i) {
      to[i] = from[i] ^ flip;
    }
  }
}

extern constexpr QuantizationKernels kQuantizationKernels{quantize, dequantize, add_bytes, to_int16,
                                                          flip_bytes};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
