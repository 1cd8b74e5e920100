// Lays a partition's constants out in a few large blocks of device memory, and packs each one in
// the axis order and the element type that its shader reads best.
#pragma once

#include <map>

#include "hexrun/sdk/graph.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::gpu {

struct Weight {
  sdk::Value value;
  sdk::Order order;  ///< The axes, from the outermost in memory to the innermost.
  int storage;
  size_t block;
  size_t offset;  ///< The offset in the block and the size are in bytes, and both are aligned.
  size_t bytes;
};

class WeightLayout {
 public:
  /// A block is no larger than `max_allocation_bytes`, unless it holds one tensor that is.
  explicit WeightLayout(size_t max_allocation_bytes);

  /// Places a constant. One that is already placed keeps its order and its storage.
  void add(sdk::Value value, const sdk::Order& order, int storage);

  const Weight& at(sdk::Value value) const { return weights_.at(value.id()); }

  /// The keys are the values' ids.
  const std::map<size_t, Weight>& weights() const { return weights_; }
  const std::vector<size_t>& block_bytes() const { return block_bytes_; }

  /// Returns the size of the largest weight.
  size_t largest_bytes() const { return largest_bytes_; }

 private:
  size_t max_block_bytes_;
  size_t largest_bytes_ = 0;
  std::vector<size_t> block_bytes_;
  std::map<size_t, Weight> weights_;
};

/// Writes a row-major tensor densely to `packed`, with its axes in `order` and its elements
/// converted to `storage`.
void pack_weight(const TensorView& tensor, const sdk::Order& order, int storage, std::byte* packed);

}  // namespace hexrun::gpu
