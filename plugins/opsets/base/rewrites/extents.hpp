// Reads the shape arithmetic with which exporters make the target of a reshape or an expand.
//
// Inference loses a whole list such as concat(batch, 9, past + tokens, 64) to its one sum. A
// rewrite can still tell from the nodes that the second entry is 9, or that an entry is another
// tensor's extent.
#pragma once

#include "families.hpp"

namespace hexrun::base {

struct Extent {
  /// Whether the two are certainly equal.
  bool operator==(const Extent& other) const {
    return is_known(size) ? size == other.size
                          : tensor && tensor == other.tensor && axis == other.axis;
  }

  int64_t size = HXR_UNKNOWN;
  Value tensor = {};  ///< If this is not null, the extent is that of its `axis`.
  int64_t axis = 0;
};
using Extents = std::vector<Extent>;

/// The entries of an i64 list. Returns none if their number is unknown, or is no likely rank.
Extents extents_in(Value list);

/// The tensor's extents. Each open one is followed back through reshapes and transposes.
Extents extents_of(Value x);

/// Whether a broadcast to `batch` certainly leaves the first axis of x as it is.
bool has_whole_batch(Value x, const Extent& batch);

}  // namespace hexrun::base
