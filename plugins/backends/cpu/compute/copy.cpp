#include "cpu/compute/copy.hpp"

#include <bit>

#include "cpu/compute/blocks.hpp"

namespace hexrun::cpu {
namespace {

template <class T>
void copy_block(const Kernels& kernels, const Block<2>& block) {
  RowsOf<T> from = block.rows<T>(0);
  RowsOf<T> to = block.rows<T>(1);
  const auto [read_step, write_step] = block.across;
  if constexpr (std::is_same_v<T, float>) {
    if (write_step == 1 && read_step == 1) {
      return kernels.unary({}, block.extent, from, to);
    }
    if (write_step == 1 && from.stride == 1) {
      return kernels.transpose(block.extent, {from.data, read_step}, to);
    }
  }
  for (int64_t row = 0; row < block.extent.rows;
       ++row, from.data += from.stride, to.data += to.stride) {
    if (write_step == 1 && read_step == 1) {
      std::copy_n(from.data, block.extent.columns, to.data);
      continue;
    }
    for (int64_t column = 0; column < block.extent.columns; ++column) {
      to.data[column * write_step] = from.data[column * read_step];
    }
  }
}

}  // namespace

// Moving a float changes none of its bits, so floats stand for every type of their size.
RowPassPointer copy_pass(const Kernels& kernels, hxr_dtype dtype, const View& source,
                         const View& target) {
  constexpr std::array kBySize{copy_block<uint8_t>, copy_block<uint16_t>, copy_block<float>,
                               copy_block<uint64_t>};
  return block_pass<2>({source, target},
                       [&kernels, copy = kBySize[std::countr_zero(size_of(dtype))]](
                           const Block<2>& block) { copy(kernels, block); });
}

}  // namespace hexrun::cpu
