#include "cpu/copy/copy.hpp"

#include <bit>

#include "cpu/copy/kernels.hpp"
#include "cpu/runtime/block_loop.hpp"

namespace hexrun::cpu {
namespace {

/// `Bits` is the unsigned integer of the elements' size.
template <class Bits>
void copy_block(const CopyKernels& kernels, const Block<2>& block) {
  const RowsOf<void> source = block.rows<void>(0);
  const RowsOf<void> target = block.rows<void>(1);
  const auto [read_stride, write_stride] = block.column_strides;
  const bool has_contiguous_rows = read_stride == 1 && write_stride == 1;
  if constexpr (sizeof(Bits) == 4) {
    if (has_contiguous_rows) {
      return kernels.copy_x32(block.extent, source, target);
    }
    if (write_stride == 1 && source.stride == 1) {
      return kernels.transpose_x32(block.extent, {source.data, read_stride}, target);
    }
  }
  const auto* from = static_cast<const Bits*>(source.data);
  auto* to = static_cast<Bits*>(target.data);
  const Extent extent = block.extent;
  for (int64_t row = 0; row < extent.rows; ++row, from += source.stride, to += target.stride) {
    if (has_contiguous_rows) {
      std::copy_n(from, extent.columns, to);
      continue;
    }
    for (int64_t column = 0; column < extent.columns; ++column) {
      to[column * write_stride] = from[column * read_stride];
    }
  }
}

}  // namespace

RowWorkPointer copy_work(const Kernels& kernels, hxr_dtype dtype, const View& source,
                         const View& target) {
  constexpr std::array kBySize{copy_block<uint8_t>, copy_block<uint16_t>, copy_block<uint32_t>,
                               copy_block<uint64_t>};
  const auto copy = kBySize[std::countr_zero(size_of(dtype))];
  return block_loop<2>({source, target}, [&table = *kernels.copy, copy](const Block<2>& block) {
    copy(table, block);
  });
}

}  // namespace hexrun::cpu
