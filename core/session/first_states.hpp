// The shapes with which a stream's states start, where the model leaves some extents open.
//
// An open axis is either a length, which starts at 0, or the batch, which is an extent of some
// other input. Of several open axes the first is the batch, as in a KV cache's [?, 3, ?, 64]. But
// one alone may be either: [1, 3, ?, 64] grows, and a voice detector's [2, ?, 128] does not. So the
// first run tries each guess in turn, until the model's outputs bear one out.
#pragma once

#include "ir/tensor.hpp"

namespace hexrun::core {

struct StateGuess {
  /// The guess that a lone open axis is a length.
  static StateGuess as_length() { return {1, true}; }

  /// Zeros, of the shape that this guess gives.
  Tensor first_value(const Tensor& declared) const;

  /// Whether a length has grown, or a batch has stayed as it was.
  static bool is_borne_out(const Tensor& declared, const Tensor& first, const Tensor& next);

  int64_t batch;
  bool lone_axis_grows;
};

/// The likeliest comes first. `open_extents` are those of the other inputs' open axes, in order.
std::vector<StateGuess> guess_states(const Tensors& declared, const Shape& open_extents);

}  // namespace hexrun::core
