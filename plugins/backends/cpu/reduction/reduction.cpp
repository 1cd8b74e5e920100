// Sums, means and extremes along any axes.
#include "cpu/plan/operator_table.hpp"
#include "cpu/reduction/kernels.hpp"

namespace hexrun::cpu {
namespace {

/// A tensor seen as [outer, reduced, inner]. The inner axis is contiguous or, if its extent is 1,
/// the reduced axis is.
struct Slabs {
  View view;
  Order order;  ///< The order in memory of the tensor's own axes.
};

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

/// Uses the tensor's own layout if the reduced axes lie together there, and otherwise a copy.
Slabs arrange_in_slabs(Planner& planner, const View& x, const std::vector<bool>& reduced) {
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

Work reduce_slabs(const ReductionRow& kernels, float scale, const View& in, const View& out) {
  return [=, &kernels](const Frame& frame) {
    const float* from = frame.data<float>(in);
    float* to = frame.data<float>(out);
    const int64_t outer = in.shape[0];
    const int64_t length = in.shape[1];
    const int64_t inner = in.shape[2];
    const int64_t strips = divide_up(inner, kMaxReducedColumns);
    const int64_t per_task = divide_up(
        kTaskElements, std::max<int64_t>(length, 1) * std::min(inner, kMaxReducedColumns));
    parallel_for_ranges(outer * strips, per_task, [&](Range items, size_t) {
      if (inner == 1) {
        kernels.reduce_rows({items.size(), length},
                            {from + items.begin * in.strides[0], in.strides[0]}, scale,
                            to + items.begin);
        return;
      }
      for (int64_t item = items.begin; item < items.end; ++item) {
        const int64_t slab = item / strips;
        const int64_t column = item % strips * kMaxReducedColumns;
        kernels.reduce_columns({length, std::min(kMaxReducedColumns, inner - column)},
                               {from + slab * in.strides[0] + column, in.strides[1]}, scale,
                               to + slab * inner + column);
      }
    });
  };
}

/// A mean is a sum, scaled.
Operation compile_reduction(Compiler& compiler, Node node) {
  const base::Reduce reduce(node);
  const Value x = compiler.keep(reduce.x());
  const bool is_mean = is(node, OpKind::kReduceMean);
  const ReductionRow& kernels =
      *std::ranges::find(compiler.kernels().reduction->rows,
                         is_mean ? OpKind::kReduceSum : base::op_kind(node), &ReductionRow::op);
  return [=, &kernels](Planner& planner) {
    Axes kept = planner.shape(x);
    std::vector<bool> reduced(kept.size());
    for (const int64_t axis : reduce.axes()) {
      reduced[axis] = true;
      kept[axis] = 1;
    }
    const Slabs slabs = arrange_in_slabs(planner, planner.view(x), reduced);
    const View result = planner.temporary(HXR_F32, kept, slabs.order);
    const float scale = is_mean ? 1 / static_cast<float>(slabs.view.shape[1]) : 1;
    planner.add_step("reduce", {slabs.view, result},
                     reduce_slabs(kernels, scale, slabs.view, result));
    // Dropping axes of extent 1 never needs a copy.
    planner.define(node.output(), result.reshaped(planner.shape(node.output())).value_or(result));
  };
}

}  // namespace

OperatorRows reduction_operators(const Kernels& kernels) {
  OperatorRows rows{{OpKind::kReduceMean, compile_reduction}};
  for (const ReductionRow& row : kernels.reduction->rows) {
    rows.push_back({row.op, compile_reduction});
  }
  return rows;
}

}  // namespace hexrun::cpu
