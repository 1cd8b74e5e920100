// A constant's elements, which may be in memory only while somebody holds them.
//
// Weights stay in their file, and folded weights stay a recipe, until a backend asks for them. So a
// model is loaded a layer at a time, and only its packed form is ever whole in memory.
#pragma once

#include <functional>

#include "ir/tensor.hpp"
#include "os/fork.hpp"

namespace hexrun::core {

/// While this lives, some constants can be loaded without their files.
using HeldElements = std::vector<std::shared_ptr<void>>;

class Constant {
 public:
  using Sources = std::vector<std::shared_ptr<const Constant>>;

  /// Keeps elements that are at hand.
  explicit Constant(const Tensor& tensor);

  /// `make` reads the elements, or computes them from `sources`.
  Constant(const Tensor& type, std::function<Tensor()> make, Sources sources = {});

  /// How many computations a load nests.
  static int depth_after(const Sources& sources);

  const Tensor& type() const { return type_; }

  /// Holders at the same time share one copy.
  Tensor load() const;

  /// Reads what a later load would read. A recipe is not computed.
  void hold(HeldElements& held) const;

 private:
  Tensor type_;
  std::function<Tensor()> make_;
  Sources sources_;
  int depth_;
  mutable ForkSafeMutex mutex_;
  mutable std::weak_ptr<void> loaded_;
};

}  // namespace hexrun::core
