// Weights that are quantised in blocks, which stay packed in device memory.
#pragma once

#include "common/block_codes.hpp"
#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {

/// The lines into which the weights of a `block_matmul` are packed, as shaders/linear.h has them.
struct BlockLines {
  explicit BlockLines(Node node)
      : format(base::BlockFormat::of(node)),
        has_zeros(static_cast<bool>(base::BlockQuantized(node).zeros())) {}

  int64_t per_block() const { return format.block * format.bits / 32; }
  int64_t of_codes() const { return format.blocks() * per_block(); }
  int64_t total() const { return of_codes() + format.blocks() * (has_zeros ? 2 : 1); }

  base::BlockFormat format;
  bool has_zeros;
};

void check_block_matmul(Node node);

/// Places the weights of some nodes of one format side by side, as [lines, N]. Each node's columns
/// are padded to whole vec4s. Returns the index of that derived weight.
size_t place_block_weights(const std::vector<Node>& nodes, WeightLayout& weights);

}  // namespace hexrun::gpu
