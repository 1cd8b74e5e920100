// Packs the weights of `block_matmul`, and plans `block_dequantize`.
#include "gpu/ops/block_weights.hpp"

#include <cstring>

namespace hexrun::gpu {
namespace {

using base::BlockQuantized;

/// Writes the transpose of a matrix whose rows are whole words. A task takes a strip of those rows,
/// so that it writes whole cache lines. The lines are `pitch` words apart. Returns the next one.
std::byte* transpose_words(const TensorView& matrix, int64_t words_per_row, std::byte* lines,
                           int64_t pitch) {
  constexpr int64_t kStrip = 64;
  constexpr int64_t kWord = sizeof(int32_t);
  const int64_t rows = matrix.dims[0];
  const int64_t padded = 4 * divide_up(rows, 4);
  const auto* source = static_cast<const std::byte*>(matrix.data);
  sdk::parallel_for(divide_up(padded, kStrip), [&](int64_t strip, size_t /*worker*/) {
    const int64_t first = strip * kStrip;
    const int64_t count = std::min(kStrip, rows - first);
    std::array<int32_t, kStrip> line{};
    for (int64_t word = 0; word < words_per_row; ++word) {
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(&line[i], source + ((first + i) * words_per_row + word) * kWord, kWord);
      }
      std::memcpy(lines + (word * pitch + first) * kWord, line.data(),
                  std::min(kStrip, padded - first) * kWord);
    }
  });
  return lines + words_per_row * pitch * kWord;
}

void check_scales(Node node) {
  const hxr_dtype dtype = BlockQuantized(node).scales().dtype();
  supported_if(dtype == HXR_F32, "the shader computes on f32, not ", name_of(dtype));
}

void plan_block_dequantize(Planner& planner, const FusedOp& fused) {
  const BlockQuantized op(fused.head);
  const size_t rank = fused.result.rank();
  ShaderArgs args = result_args(planner, fused, sdk::row_major(rank));
  args.input(SLOT_A) = planner.view(op.codes());
  args.input(SLOT_B) = planner.view(op.scales());
  Kernel kernel("block_dequantize");
  kernel.set("BITS", op.bits()).set("BLOCK", std::min<int64_t>(op.block(), INT32_MAX));
  if (op.zeros()) {
    args.input(SLOT_C) = planner.view(op.zeros());
    kernel.set("HAS_ZEROS", 1);
  }
  coalesce_axes(args, {{rank - 1, kChannel}}, {kX, kY, kBatch, kGroup, kOuter},
                [&](ShaderArgs& own) { planner.dispatch_per_vec4(kernel, own, 4); });
}

}  // namespace

void check_block_matmul(Node node) {
  check_scales(node);
  const BlockQuantized op(node);
  supported_if(op.codes().is_constant() && op.scales().is_constant() &&
                   (!op.zeros() || op.zeros().is_constant()),
               "the shader reads packed weights, so they must be constants");
  supported_if(op.block() * op.bits() % 32 == 0, "the shader takes blocks of whole words, not of ",
               op.block() * op.bits(), " bits");
  supported_if(op.codes().type().size() > 0, "the weights are empty");
}

size_t place_block_weights(const std::vector<Node>& nodes, WeightLayout& weights) {
  const BlockLines lines(nodes.front());
  const auto columns_of = [](Node node) {
    return 4 * divide_up(BlockQuantized(node).codes().shape()[0], 4);
  };
  int64_t pitch = 0;
  for (const Node node : nodes) {
    pitch += columns_of(node);
  }
  const auto pack = [=](std::byte* packed) {
    for (const Node node : nodes) {
      const BlockQuantized op(node);
      std::byte* next = transpose_words(op.codes().load(), lines.of_codes(), packed, pitch);
      next = transpose_words(op.scales().load(), lines.format.blocks(), next, pitch);
      if (lines.has_zeros) {
        transpose_words(op.zeros().load(), lines.format.blocks(), next, pitch);
      }
      packed += columns_of(node) * sizeof(int32_t);
    }
  };
  return weights.add_derived(Shape{lines.total(), pitch}, STORAGE_I32, pack);
}

Operators block_weights_operators() {
  return {{OpKind::kBlockDequantize, check_scales, plan_block_dequantize}};
}

}  // namespace hexrun::gpu
