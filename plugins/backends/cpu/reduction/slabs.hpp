// A tensor as the operators that work along some of its axes see it: [outer, length, inner].
#pragma once

#include "cpu/plan/planner.hpp"

namespace hexrun::cpu {

/// The inner axis is contiguous or, if its extent is 1, the length is.
struct Slabs {
  int64_t outer() const { return view.shape[0]; }
  int64_t length() const { return view.shape[1]; }
  int64_t inner() const { return view.shape[2]; }

  /// The element at the start of a slab's column.
  Pointer at(const Frame& frame, int64_t slab, int64_t column = 0) const {
    return frame.pointer(view) + (slab * view.strides[0] + column);
  }

  View view;
  Order order;  ///< The order in memory of the tensor's own axes.
};

/// Uses the tensor's own layout if the axes lie together there, and if the inner extent is then 1
/// or at least `least_inner`. Otherwise it makes a copy whose inner extent is 1.
Slabs arrange_in_slabs(Planner& planner, const View& x, Dims axes, int64_t least_inner = 1);

/// Returns where to write a value that has the layout of `like`, but this length. The value may
/// lack the axes of that length if it is 1. `shape` has them.
Slabs produce_slabs(Planner& planner, Value value, Dims shape, const Slabs& like, int64_t length);

/// Calls `visit(slabs, columns, thread)` on the host's threads. Each call has several slabs of one
/// column, or up to `max_columns` columns of one slab.
void for_each_strip(const Slabs& slabs, int64_t max_columns,
                    const std::function<void(Range, Range, size_t)>& visit);

}  // namespace hexrun::cpu
