#include "cpu/compute/copy.hpp"

#include <bit>

#include "cpu/compute/blocks.hpp"

namespace hexrun::cpu {
namespace {

/// A transpose reads this many rows at once, whose cache lines must last until they are used up.
constexpr int64_t kTransposedColumns = 64;

using Nest = sdk::LoopNest<2>;

/// The rows are the loop in which the source is contiguous, if the columns are not.
Blocks<2> copy_blocks(Nest nest) {
  const auto loops = nest.loops();
  const auto contiguous = std::ranges::find(loops, 1, [](auto& loop) { return loop.steps[0]; });
  if (contiguous == loops.end() || contiguous + 1 == loops.end()) {
    return Blocks<2>(std::move(nest));
  }
  const Nest::Loop rows = nest.take(contiguous - loops.begin());
  const Nest::Loop columns = nest.take_innermost();
  return {std::move(nest), rows, columns, kTransposedColumns};
}

template <class T>
void copy_block(const Kernels& kernels, const Blocks<2>& blocks, Extent extent, const T* from,
                T* to) {
  const auto down = blocks.rows().steps;
  const auto across = blocks.columns().steps;
  if constexpr (std::is_same_v<T, float>) {
    if (across[1] == 1 && across[0] == 1) {
      return kernels.unary({}, extent, {from, down[0]}, {to, down[1]});
    }
    if (across[1] == 1 && down[0] == 1) {
      return kernels.transpose(extent, {from, across[0]}, {to, down[1]});
    }
  }
  for (int64_t row = 0; row < extent.rows; ++row, from += down[0], to += down[1]) {
    if (across[1] == 1 && across[0] == 1) {
      std::copy_n(from, extent.columns, to);
      continue;
    }
    for (int64_t column = 0; column < extent.columns; ++column) {
      to[column * across[1]] = from[column * across[0]];
    }
  }
}

template <class T>
Work copy_of(const Kernels& kernels, const View& source, const View& target) {
  const Blocks<2> blocks = copy_blocks(loops_over<2>({source, target}, target.order()));
  return [=, &kernels](const Frame& frame) {
    blocks.parallel_for_each([&](const auto& at, Extent extent) {
      copy_block(kernels, blocks, extent, frame.as<T>(source) + at[0], frame.as<T>(target) + at[1]);
    });
  };
}

}  // namespace

// Moving a float changes none of its bits, so floats stand for every type of their size.
Work plan_copy(const Kernels& kernels, hxr_dtype dtype, const View& source, const View& target) {
  constexpr std::array kBySize{copy_of<uint8_t>, copy_of<uint16_t>, copy_of<float>,
                               copy_of<uint64_t>};
  return kBySize[std::countr_zero(size_of(dtype))](kernels, source, target);
}

}  // namespace hexrun::cpu
