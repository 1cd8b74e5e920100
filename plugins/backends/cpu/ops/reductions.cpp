// Sums, means and extremes along any axes.
#include "cpu/compute/blocks.hpp"
#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {
namespace {

/// A tensor as [outer, reduced, inner], with the last of those that has elements contiguous.
struct Slabs {
  View view;
  Order order;  ///< Of the tensor's own axes.
};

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

/// In the tensor's own layout if the reduced axes lie together there, and otherwise in a copy.
Slabs arrange(Planner& planner, const View& x, const std::vector<bool>& reduced) {
  Order order = x.order();
  if (const std::optional<Slabs> slabs =
          x.size() > 0 ? slabs_of(x, order, reduced) : std::nullopt) {
    return *slabs;
  }
  std::ranges::stable_partition(order, [&](int64_t axis) { return !reduced[axis]; });
  Axes extents{1, 1, 1};
  for (const int64_t axis : order) {
    extents[reduced[axis] ? 1 : 0] *= x.shape[axis];
  }
  return {View::dense(planner.copy(x, order).buffer, extents, row_major(3)), order};
}

Work plan_slabs(const Kernels& kernels, Reduction kind, float scale, const View& in,
                const View& out) {
  return [=, &kernels](const Frame& frame) {
    const int64_t outer = in.shape[0];
    const int64_t length = in.shape[1];
    const int64_t inner = in.shape[2];
    const int64_t strips = divide_up(inner, kReducedColumns);
    const int64_t per_task =
        divide_up(kTaskElements, std::max<int64_t>(length, 1) * std::min(inner, kReducedColumns));
    parallel_for_ranges(outer * strips, per_task, [&](Range items, size_t) {
      if (inner == 1) {
        kernels.reduce_rows(kind, {items.size(), length},
                            {frame[in] + items.begin * in.strides[0], in.strides[0]}, scale,
                            frame[out] + items.begin);
        return;
      }
      for (int64_t item = items.begin; item < items.end; ++item) {
        const int64_t slab = item / strips;
        const int64_t column = item % strips * kReducedColumns;
        kernels.reduce_columns(kind, {length, std::min(kReducedColumns, inner - column)},
                               {frame[in] + slab * in.strides[0] + column, in.strides[1]}, scale,
                               frame[out] + slab * inner + column);
      }
    });
  };
}

template <Reduction Kind, bool IsMean = false>
Operation compile_reduction(Compiler& compiler, Node node) {
  const Value x = compiler.operand(node.input(0));
  return [=](Planner& planner) {
    Axes kept = planner.shape(x);
    std::vector<bool> reduced(kept.size());
    for (const int64_t axis : node.ints("axes")) {
      reduced[axis] = true;
      kept[axis] = 1;
    }
    const Slabs slabs = arrange(planner, planner.view(x), reduced);
    const View result = planner.temporary(kept, slabs.order);
    const float scale = IsMean ? 1 / static_cast<float>(slabs.view.shape[1]) : 1;
    planner.step("reduce", {slabs.view, result},
                 plan_slabs(planner.kernels(), Kind, scale, slabs.view, result));
    // Dropping axes of extent 1 never needs a copy.
    planner.define(node.output(), result.reshaped(planner.shape(node.output())).value_or(result));
  };
}

}  // namespace

OperationKinds reduction_operations() {
  using enum Reduction;
  return {
      {"reduce_sum", compile_reduction<kSum>},
      {"reduce_mean", compile_reduction<kSum, true>},
      {"reduce_max", compile_reduction<kMax>},
      {"reduce_min", compile_reduction<kMin>},
  };
}

}  // namespace hexrun::cpu
