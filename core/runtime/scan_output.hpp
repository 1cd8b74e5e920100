// A loop's scan output: one tensor from each iteration, stacked along a new first axis.
#pragma once

#include "ir/tensor.hpp"

namespace hexrun::core {

/// It keeps only the items' elements, in chunks that the memory limit counts.
class ScanOutput {
 public:
  /// Throws if its type is not that of the first.
  void add(const Tensor& item);

  /// There must be an item.
  Tensor stack() const;

 private:
  Tensor item_type_;
  int64_t count_ = 0;
  Tensors chunks_;
  size_t room_ = 0;  ///< The bytes that are left in the last chunk.
};

}  // namespace hexrun::core
