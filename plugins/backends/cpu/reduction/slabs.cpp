#include "cpu/reduction/slabs.hpp"

namespace hexrun::cpu {
namespace {

/// Returns nothing unless the reduced axes lie together in memory.
std::optional<Slabs> slabs_of(const View& x, const Order& order, const std::vector<bool>& reduced) {
  Axes extents{1, 1, 1};
  size_t part = 0;
  for (const int64_t axis : order) {
    if (x.shape[axis] != 1) {
      part += reduced[axis] == (part == 1) ? 0 : 1;
      if (part == extents.size()) {
        return std::nullopt;
      }
      extents[part] *= x.shape[axis];
    }
  }
  const std::optional<View> view = x.permuted(order).reshaped(extents);
  if (!view || !view->is_contiguous(extents[2] > 1 ? 2 : 1)) {
    return std::nullopt;
  }
  return Slabs{*view, order};
}

}  // namespace

Slabs arrange_in_slabs(Planner& planner, const View& x, Dims axes, int64_t least_inner) {
  std::vector<bool> reduced(x.shape.size());
  for (const int64_t axis : axes) {
    reduced[axis] = true;
  }
  Order order = x.order();
  const std::optional<Slabs> own = x.size() > 0 ? slabs_of(x, order, reduced) : std::nullopt;
  if (own && (own->inner() == 1 || own->inner() >= least_inner)) {
    return *own;
  }
  std::ranges::stable_partition(order, [&](int64_t axis) { return !reduced[axis]; });
  Axes extents{1, 1, 1};
  for (const int64_t axis : order) {
    extents[reduced[axis] ? 1 : 0] *= x.shape[axis];
  }
  return {View::dense(planner.copy(x, order).buffer, extents, row_major(3)), order};
}

Slabs produce_slabs(Planner& planner, Value value, Dims shape, const Slabs& like, int64_t length) {
  const Axes extents{like.outer(), length, like.inner()};
  const auto as_slabs = [&](const View& whole) -> std::optional<View> {
    const std::optional<View> ranked = whole.reshaped(shape);
    const bool is_dense = ranked && ranked->permuted(like.order).is_row_major();
    return is_dense ? ranked->permuted(like.order).reshaped(extents) : std::nullopt;
  };
  if (value.is_output()) {
    if (const std::optional<View> view = as_slabs(planner.produce_dense(value))) {
      return {*view, like.order};
    }
  }
  // Dropping axes of extent 1 never needs a copy.
  const View result = planner.temporary(value.dtype(), shape, like.order);
  planner.define(value, result.reshaped(planner.shape(value)).value_or(result));
  return {View::dense(result.buffer, extents, row_major(3)), like.order};
}

void for_each_strip(const Slabs& slabs, int64_t max_columns,
                    const std::function<void(Range, Range, size_t)>& visit) {
  // A tensor of one slab is cut for the threads, into strips of whole cache lines.
  constexpr int64_t kLineColumns = 16;
  const int64_t inner = slabs.inner();
  const int64_t parts =
      std::max(divide_up(inner, max_columns), slabs.outer() > 1 ? 1 : num_threads());
  const int64_t width = std::min(round_up(divide_up(inner, parts), kLineColumns), inner);
  const int64_t strips = divide_up(inner, width);
  const int64_t per_task = divide_up(kTaskElements, std::max<int64_t>(slabs.length(), 1) * width);
  parallel_for_ranges(slabs.outer() * strips, per_task, [&](Range items, size_t thread) {
    if (inner == 1) {
      return visit(items, {0, 1}, thread);
    }
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t column = item % strips * width;
      visit({item / strips, item / strips + 1}, {column, std::min(column + width, inner)}, thread);
    }
  });
}

}  // namespace hexrun::cpu
