// A constant's elements, which may be in memory only while somebody holds them.
//
// Weights stay in their file, and folded weights stay a recipe, until a backend asks for them. So a
// model is loaded a layer at a time, and only its packed form is ever whole in memory.
#pragma once

#include <functional>
#include <mutex>

#include "graph/tensor.hpp"

namespace hexrun::core {

class Constant {
 public:
  /// Keeps elements that are at hand.
  explicit Constant(const Tensor& tensor);

  /// `make` reads or computes the elements. `depth` counts the computations that it nests.
  Constant(const Tensor& type, std::function<Tensor()> make, int depth = 0);

  const Tensor& type() const { return type_; }
  int depth() const { return depth_; }

  /// Holders at the same time share one copy.
  Tensor load() const;

 private:
  Tensor type_;
  std::function<Tensor()> make_;
  int depth_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<void> loaded_;
};

}  // namespace hexrun::core
