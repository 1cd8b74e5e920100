// Copies and transposes of 32-bit elements. They go through float registers, where a load, a
// shuffle or a store changes no bit.

// Highway includes this file once for each instruction set.
#if defined(HEXRUN_CPU_COPY_KERNELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef HEXRUN_CPU_COPY_KERNELS_INL
#undef HEXRUN_CPU_COPY_KERNELS_INL
#else
#define HEXRUN_CPU_COPY_KERNELS_INL
#endif

#include "cpu/copy/kernels.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace hexrun::cpu::HWY_NAMESPACE {

HWY_INLINE ConstRows as_x32(RowsOf<const void> rows) {
  return {static_cast<const float*>(rows.data), rows.stride};
}

HWY_INLINE Rows as_x32(RowsOf<void> rows) { return {static_cast<float*>(rows.data), rows.stride}; }

inline void copy_x32(Extent extent, RowsOf<const void> input, RowsOf<void> output) {
  map_rows(extent, as_x32(input), as_x32(output), [](Vector x) HWY_ATTR { return x; });
}

/// Transposes the part of the output from `begin` up to `end`, an element at a time.
inline void transpose_part(Extent begin, Extent end, ConstRows input, Rows output) {
  for (int64_t row = begin.rows; row < end.rows; ++row) {
    for (int64_t column = begin.columns; column < end.columns; ++column) {
      output.data[row * output.stride + column] = input.data[column * input.stride + row];
    }
  }
}

/// Turns a picture's three planes into pixels, in whole vectors. Returns the number of pixels done.
inline int64_t interleave_three(int64_t pixels, ConstRows planes, float* output) {
  int64_t i = 0;
  for (; i + kLanes <= pixels; i += kLanes) {
    const float* from = planes.data + i;
    hn::StoreInterleaved3(load(from), load(from + planes.stride), load(from + 2 * planes.stride),
                          kFloats, output + 3 * i);
  }
  return i;
}

/// The reverse.
inline int64_t split_three(int64_t pixels, const float* input, Rows planes) {
  int64_t i = 0;
  for (; i + kLanes <= pixels; i += kLanes) {
    Vector channels[3];
    hn::LoadInterleaved3(kFloats, input + 3 * i, channels[0], channels[1], channels[2]);
    HEXRUN_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      store(channels[plane], planes.data + plane * planes.stride + i);
    }
  }
  return i;
}

#if HWY_TARGET == HWY_SCALAR

inline Extent transpose_blocks(Extent /*extent*/, ConstRows /*input*/, Rows /*output*/) {
  return {0, 0};
}

#else

/// Writes 4 rows, each of one vector of `D`. Each half of a wide vector is a 4 x 4 transpose.
template <class D>
HWY_INLINE void transpose_four_rows(D d, ConstRows input, Rows output) {
  const auto row = [&](int i) HWY_ATTR {
    const hn::Full128<float> half;
    const auto low = hn::LoadU(half, input.data + i * input.stride);
    if constexpr (hn::MaxLanes(D()) == 4) {
      return low;
    } else {
      return hn::Combine(d, hn::LoadU(half, input.data + (i + 4) * input.stride), low);
    }
  };
  const hn::Vec<D> rows[4] = {row(0), row(1), row(2), row(3)};
  const auto low_even = hn::InterleaveLower(d, rows[0], rows[2]);
  const auto low_odd = hn::InterleaveLower(d, rows[1], rows[3]);
  const auto high_even = hn::InterleaveUpper(d, rows[0], rows[2]);
  const auto high_odd = hn::InterleaveUpper(d, rows[1], rows[3]);
  hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, output.data);
  hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, output.data + output.stride);
  hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, output.data + 2 * output.stride);
  hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, output.data + 3 * output.stride);
}

/// Does the columns from `begin` in whole vectors of `D`, and returns where it stopped.
template <class D>
HWY_INLINE int64_t transpose_columns(D d, int64_t begin, Extent extent, ConstRows input,
                                     Rows output) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const int64_t end = begin + (extent.columns - begin) / kWidth * kWidth;
  for (int64_t row = 0; row < extent.rows && begin < end; row += 4) {
    for (int64_t column = begin; column < end; column += kWidth) {
      transpose_four_rows(d, {input.data + column * input.stride + row, input.stride},
                          {output.data + row * output.stride + column, output.stride});
    }
  }
  return end;
}

/// Returns the extent that whole blocks cover.
inline Extent transpose_blocks(Extent extent, ConstRows input, Rows output) {
  extent.rows -= extent.rows % 4;
  const int64_t wide = transpose_columns(hn::CappedTag<float, 8>(), 0, extent, input, output);
  return {extent.rows, transpose_columns(hn::Full128<float>(), wide, extent, input, output)};
}

#endif

inline void transpose_x32(Extent extent, RowsOf<const void> from, RowsOf<void> to) {
  const ConstRows input = as_x32(from);
  const Rows output = as_x32(to);
  Extent done{};
  if (extent.columns == 3 && output.stride == 3) {
    done = {interleave_three(extent.rows, input, output.data), 3};
  } else if (extent.rows == 3 && input.stride == 3) {
    done = {3, split_three(extent.columns, input.data, output)};
  } else {
    done = transpose_blocks(extent, input, output);
  }
  if (done.columns < extent.columns) {
    transpose_part({0, done.columns}, {done.rows, extent.columns}, input, output);
  }
  transpose_part({done.rows, 0}, extent, input, output);
}

/// Four perfect shuffles of 16 rows rotate the 8 bits of each byte's index by 4, which exchanges
/// its row and its column.
HWY_INLINE void transpose_byte_block(RowsOf<const uint8_t> input, RowsOf<uint8_t> output) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  for (int64_t i = 0; i < kByteBlock * kByteBlock; ++i) {
    output.data[i / kByteBlock * output.stride + i % kByteBlock] =
        input.data[i % kByteBlock * input.stride + i / kByteBlock];
  }
#else
  const hn::Full128<uint8_t> d;
  hn::Vec<decltype(d)> rows[2][kByteBlock];
  HEXRUN_UNROLL
  for (int i = 0; i < kByteBlock; ++i) {
    rows[0][i] = hn::LoadU(d, input.data + i * input.stride);
  }
  HEXRUN_UNROLL
  for (int step = 0; step < 2 * kByteBlock; ++step) {
    const auto& from = rows[step / 8 % 2];
    auto& to = rows[1 - step / 8 % 2];
    const int i = step % 8;
    to[2 * i] = hn::InterleaveLower(d, from[i], from[i + 8]);
    to[2 * i + 1] = hn::InterleaveUpper(d, from[i], from[i + 8]);
  }
  HEXRUN_UNROLL
  for (int i = 0; i < kByteBlock; ++i) {
    hn::StoreU(rows[0][i], d, output.data + i * output.stride);
  }
#endif
}

/// A last, partial block is moved back, and so does some elements again.
inline void transpose_x8(Extent extent, RowsOf<const void> from, RowsOf<void> to) {
  for (int64_t y = 0; y < extent.rows; y += kByteBlock) {
    for (int64_t x = 0; x < extent.columns; x += kByteBlock) {
      const int64_t row = HWY_MIN(y, extent.rows - kByteBlock);
      const int64_t column = HWY_MIN(x, extent.columns - kByteBlock);
      transpose_byte_block(
          {static_cast<const uint8_t*>(from.data) + column * from.stride + row, from.stride},
          {static_cast<uint8_t*>(to.data) + row * to.stride + column, to.stride});
    }
  }
}

inline constexpr CopyKernels kCopyKernels{copy_x32, transpose_x32, transpose_x8};

}  // namespace hexrun::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
