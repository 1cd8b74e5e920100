#include "cpu/copy/copy.hpp"

#include "cpu/copy/kernels.hpp"
#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

/// `Bits` is the unsigned integer of the elements' size.
template <class Bits>
void copy_each(Extent extent, StridedOf<void> source, StridedOf<void> target) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Bits* from = static_cast<const Bits*>(source.data) + row * source.row_stride;
    Bits* to = static_cast<Bits*>(target.data) + row * target.row_stride;
    if (target.column_stride == 1 && source.column_stride == 1) {
      std::copy_n(from, extent.columns, to);
    } else if (target.column_stride == 1 && source.column_stride == 0) {
      const Bits repeated = *from;
#pragma omp simd
      for (int64_t column = 0; column < extent.columns; ++column) {
        to[column] = repeated;
      }
    } else {
#pragma GCC unroll 4
      for (int64_t column = 0; column < extent.columns; ++column) {
        to[column * target.column_stride] = from[column * source.column_stride];
      }
    }
  }
}

}  // namespace

void copy_matrix(const Kernels& kernels, int64_t bytes, Extent extent, StridedOf<void> source,
                 StridedOf<void> target) {
  constexpr int64_t kShortRow = 4;
  constexpr int64_t kLongRowBytes = 4096;
  if (source.column_stride == 1 && target.column_stride == 1 &&
      extent.columns * bytes >= kLongRowBytes) {
    return copy_each<uint8_t>({extent.rows, extent.columns * bytes},
                              {source.data, source.row_stride * bytes, 1},
                              {target.data, target.row_stride * bytes, 1});
  }
  if (bytes == 8 && source.column_stride == 1 && target.column_stride == 1) {
    return kernels.copy->copy_x32({extent.rows, 2 * extent.columns},
                                  {source.data, 2 * source.row_stride},
                                  {target.data, 2 * target.row_stride});
  }
  if (bytes == 4 && target.column_stride == 1) {
    const RowsOf<void> rows{target.data, target.row_stride};
    if (source.column_stride == 1 && extent.columns >= kShortRow) {
      return kernels.copy->copy_x32(extent, {source.data, source.row_stride}, rows);
    }
    if (source.row_stride == 1 && source.column_stride > 1) {
      return kernels.copy->transpose_x32(extent, {source.data, source.column_stride}, rows);
    }
  }
  if (bytes == 1 && target.column_stride == 1 && source.row_stride == 1 &&
      source.column_stride > 1 && std::min(extent.rows, extent.columns) >= kByteBlock) {
    return kernels.copy->transpose_x8(extent, {source.data, source.column_stride},
                                      {target.data, target.row_stride});
  }
  if (extent.columns < kShortRow && extent.rows > extent.columns) {
    std::swap(extent.rows, extent.columns);
    std::swap(source.row_stride, source.column_stride);
    std::swap(target.row_stride, target.column_stride);
  }
  visit_bits(bytes, [&]<class Bits>(Bits) { copy_each<Bits>(extent, source, target); });
}

RowWorkPointer copy_work(const Kernels& kernels, hxr_dtype dtype, const View& source,
                         const View& target) {
  const auto copy = [&kernels, bytes = element_bytes(dtype)](const Block<2>& block) {
    copy_matrix(kernels, bytes, block.extent, block.strided(0), block.strided(1));
  };
  return block_loop<2>({source, target}, copy);
}

}  // namespace hexrun::cpu
