// Finds the keys that a query sees, so that attention can skip the others. It looks at the mask
// itself, so it serves a causal mask, padding and a sliding window, however a model makes them.
#pragma once

#include "cpu/attention/heads.hpp"
#include "cpu/runtime/parallel.hpp"

namespace hexrun::cpu {

/// One of the two tensors is set, or neither.
struct AttentionMask {
  bool is_given() const { return booleans.data != nullptr || biases.data != nullptr; }
  bool varies_by_head() const { return booleans.head_stride != 0 || biases.head_stride != 0; }

  Heads<const uint8_t> booleans;
  Heads<const float> biases;
  int64_t key_stride = 1;  ///< 0 if one column serves all keys.
};

struct VisibleKeys {
  Range keys;

  /// The query's row of the mask, if that changes the score of one of those keys.
  const uint8_t* booleans = nullptr;
  const float* biases = nullptr;

  bool is_plain() const { return booleans == nullptr && biases == nullptr; }
};

/// `allowed` are the keys that the rules of position leave.
VisibleKeys find_visible_keys(const AttentionMask& mask, int64_t batch, int64_t head, int64_t query,
                              Range allowed);

/// Writes what is added to the score of each key of a block, `stride` apart.
void write_bias(const VisibleKeys& visible, int64_t key_stride, Range block, float* to,
                int64_t stride);

}  // namespace hexrun::cpu
