// What the attention operators share. ONNX Runtime's tensors are [batch, tokens, heads × size], and
// those of `base` are [batch, heads, tokens, size].
#pragma once

#include "operands.hpp"

namespace hexrun::microsoft {

/// `front` is a list of the first two extents of x.
Term split_heads(const Term& x, const Term& front, int64_t heads);
Term merge_heads(const Term& y, const Term& front);

struct ScaledQueries {
  /// The attribute `scale` is 1 / sqrt(size) if it is 0 or missing.
  ScaledQueries(Node node, const Term& given);

  Term queries;
  double scale;  ///< What must still be applied to the scores.
};

/// Gathers the rows of a cos or sin cache at positions[batch, tokens], as `rotary` takes them.
Term rotary_rows(const Term& cache, Value positions, bool is_interleaved);

}  // namespace hexrun::microsoft
