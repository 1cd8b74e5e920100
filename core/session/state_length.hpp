// What a stream knows of the axis along which one of its states grows.
//
// A model does not say which axis that is, so the stream learns it from the steps. Until a step has
// shown it, only the usual shape of a KV cache is trusted.
#pragma once

#include <optional>

#include "ir/tensor.hpp"

namespace hexrun::core {

class StateLength {
 public:
  /// Learns from a step that had something in it. `open_extents` are those of its other inputs.
  void observe(const Tensor& before, const Tensor& after, const Shape& open_extents);

  /// Follows the caller's replacement of the state.
  void replace(const Tensor& declared, const Tensor& before, const Tensor& after);

  std::optional<size_t> axis() const { return axis_; }

  /// Whether it may be growing, along an axis that is not known.
  bool is_unclear() const { return knowledge_ == Knowledge::kUnclear; }

  /// Whether it still holds all its past, which a full sliding window does not.
  bool is_whole() const { return axis_ && knowledge_ != Knowledge::kStopped; }

 private:
  enum class Knowledge { kGuessed, kUnclear, kGrowing, kStopped };

  std::optional<size_t> axis_;
  Knowledge knowledge_ = Knowledge::kGuessed;
};

}  // namespace hexrun::core
