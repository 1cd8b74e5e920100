// Catches a backend that writes where it must not, during one call.
#pragma once

#include "graph/tensor.hpp"

namespace hexrun::core {

class Guards {
 public:
  /// Memory for a tensor, with a marked border on each side. It starts as NaN.
  Tensor allocate(const Tensor& type, const std::string& what);

  /// The tensor must last until `check`.
  void watch(const hxr_tensor* input, const std::string& what);

  /// Throws if a border or a watched tensor has changed.
  void check() const;

 private:
  struct Region {
    Tensor whole;  ///< Keeps the bytes alive.
    std::span<const std::byte> bytes;
    std::vector<std::byte> original;
    std::string fault;
  };

  void add(const Tensor& whole, std::span<const std::byte> bytes, std::string fault);

  std::vector<Region> regions_;
};

}  // namespace hexrun::core
