// The micro-kernel that changes a tensor's layout.

// Highway includes this once for each instruction set.
#if defined(HEXRUN_CPU_TRANSPOSE) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_TRANSPOSE
#undef HEXRUN_CPU_TRANSPOSE
#else
#define HEXRUN_CPU_TRANSPOSE
#endif

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

/// Transposes the part of the output from `begin` up to `end`, an element at a time.
inline void transpose_part(Extent begin, Extent end, ConstRows input, Rows output) {
  for (int64_t row = begin.rows; row < end.rows; ++row) {
    for (int64_t column = begin.columns; column < end.columns; ++column) {
      output.data[row * output.stride + column] = input.data[column * input.stride + row];
    }
  }
}

/// A picture's three planes become pixels. Returns how many it did.
inline int64_t interleave_three(int64_t pixels, ConstRows planes, float* output) {
  int64_t i = 0;
  for (; i + kLanes <= pixels; i += kLanes) {
    const float* from = planes.data + i;
    hn::StoreInterleaved3(load(from), load(from + planes.stride), load(from + 2 * planes.stride),
                          kFloats, output + 3 * i);
  }
  return i;
}

#if HWY_TARGET == HWY_SCALAR

inline Extent transpose_blocks(Extent /*extent*/, ConstRows /*input*/, Rows /*output*/) {
  return {0, 0};
}

#else

HWY_INLINE void transpose_4x4(ConstRows input, Rows output) {
  const hn::Full128<float> d;
  const auto row = [&](int i) HWY_ATTR { return hn::LoadU(d, input.data + i * input.stride); };
  const auto low_even = hn::InterleaveLower(d, row(0), row(2));
  const auto low_odd = hn::InterleaveLower(d, row(1), row(3));
  const auto high_even = hn::InterleaveUpper(d, row(0), row(2));
  const auto high_odd = hn::InterleaveUpper(d, row(1), row(3));
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, output.data);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, output.data + output.stride);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, output.data + 2 * output.stride);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, output.data + 3 * output.stride);
}

/// Returns the extent that whole blocks cover.
inline Extent transpose_blocks(Extent extent, ConstRows input, Rows output) {
  const Extent covered{extent.rows / 4 * 4, extent.columns / 4 * 4};
  for (int64_t row = 0; row < covered.rows; row += 4) {
    for (int64_t column = 0; column < covered.columns; column += 4) {
      transpose_4x4({input.data + column * input.stride + row, input.stride},
                    {output.data + row * output.stride + column, output.stride});
    }
  }
  return covered;
}

#endif

inline void transpose(Extent extent, ConstRows input, Rows output) {
  const Extent done = extent.columns == 3 && output.stride == 3
                          ? Extent{interleave_three(extent.rows, input, output.data), 3}
                          : transpose_blocks(extent, input, output);
  if (done.columns < extent.columns) {
    transpose_part({0, done.columns}, {done.rows, extent.columns}, input, output);
  }
  transpose_part({done.rows, 0}, extent, input, output);
}

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
