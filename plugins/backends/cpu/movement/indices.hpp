// Reads the indices of a gather or a scatter. They come from data, so every run checks them.
#pragma once

#include "common/table.hpp"
#include "cpu/runtime/frame.hpp"
#include "hexrun/base/slice.hpp"

namespace hexrun::cpu {

/// `base::checked_index`, with one comparison for an index that is in range and not negative.
inline int64_t quick_index(int64_t index, int64_t extent) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(extent)) [[likely]] {
    return index;
  }
  return base::checked_index(index, extent);
}

/// The view must be dense.
inline base::Indices indices_in(const Frame& frame, const View& view) {
  const Pointer first = frame.pointer(view);
  return base::Indices({first.dtype(), view.shape, first.address()});
}

/// Returns the row that a tuple of the list names, among rows of those extents, in one batch.
inline int64_t row_of_tuple(const base::Indices& list, int64_t tuple, Dims extents,
                            int64_t batch = 0) {
  int64_t next = tuple * std::ssize(extents);
  for (const int64_t extent : extents) {
    batch = batch * extent + quick_index(list[next++], extent);
  }
  return batch;
}

}  // namespace hexrun::cpu
