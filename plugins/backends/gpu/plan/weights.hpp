// Lays a partition's constants out in a few large blocks of device memory, and packs each one in
// the axis order and the element type that its shader reads best.
#pragma once

#include <functional>
#include <map>

#include "hexrun/sdk/graph.hpp"
#include "hexrun/sdk/view.hpp"

namespace hexrun::gpu {

/// With `kMatrices`, the two innermost axes are padded with zeros to multiples of four. A GEMM then
/// reads whole vec4s along N, and whole quads along K.
enum class Padding : uint8_t { kNone, kMatrices };

struct Weight {
  /// Returns where its elements lie in a buffer that starts with it.
  sdk::View view(size_t buffer) const;

  /// The elements that it takes, with its padding.
  sdk::Axes padded_shape() const;

  sdk::Axes shape;
  sdk::Order order;  ///< The axes, from the outermost in memory to the innermost.
  int storage;
  Padding padding;

  /// Writes the elements. Call it only while the host lends the graph's constants.
  std::function<void(std::byte*)> pack;

  size_t block = 0;
  size_t offset = 0;  ///< The offset in the block and the size are in bytes, and both are aligned.
  size_t bytes = 0;
};

class WeightLayout {
 public:
  /// A block is no larger than `max_allocation_bytes`, unless it holds one tensor that is.
  explicit WeightLayout(size_t max_allocation_bytes);

  /// Places a constant. One that is already placed keeps its order and its storage.
  const Weight& add(sdk::Value value, const sdk::Order& order, int storage,
                    Padding padding = Padding::kNone);

  /// Places a row-major tensor that is made from constants, and returns its index in `weights()`.
  size_t add_derived(const sdk::Axes& shape, int storage, std::function<void(std::byte*)> pack);

  /// Places constant matrices of K rows as one with all their columns, which has the padding
  /// `kMatrices`. Returns its index in `weights()`.
  size_t add_side_by_side(const std::vector<sdk::Value>& matrices, int storage);

  bool contains(sdk::Value value) const { return indices_.contains(value.id()); }
  const Weight& at(sdk::Value value) const { return weights_[indices_.at(value.id())]; }

  /// They are in the order of their blocks and offsets.
  const std::vector<Weight>& weights() const { return weights_; }
  const std::vector<size_t>& block_bytes() const { return block_bytes_; }

 private:
  size_t place(Weight weight);

  size_t max_block_bytes_;
  std::vector<size_t> block_bytes_;
  std::vector<Weight> weights_;
  std::map<size_t, size_t> indices_;  ///< The keys are the values' ids.
};

}  // namespace hexrun::gpu
