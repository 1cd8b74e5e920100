// Softmax and layer norm, along any axes.
#include "cpu/compute/blocks.hpp"
#include "cpu/plan/compiler.hpp"

namespace hexrun::cpu {
namespace {

using RowKernel = std::function<void(Extent, ConstRows, Rows)>;

/// Plans `kernel` on the rows that `axes` span, in their order. If need be, it copies them first.
void plan_rows(Planner& planner, Node node, Dims axes, Value result, const RowKernel& kernel) {
  // A fused scale may turn out to spread an extent of 1, which changes no statistic.
  View x = planner.view(node.input(0)).broadcast_to(planner.shape(result));
  Order order;
  std::ranges::copy_if(x.order(), std::back_inserter(order),
                       [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const Extent extent{count_elements(sdk::permuted(x.shape, order)),
                      count_elements(sdk::permuted(x.shape, axes))};
  std::ranges::copy(axes, std::back_inserter(order));
  const auto row_stride = [&](const View& view) -> std::optional<int64_t> {
    const auto rows = view.permuted(order).reshaped(Axes{extent.rows, extent.columns});
    return rows && rows->is_contiguous(1) ? std::optional(rows->strides[0]) : std::nullopt;
  };
  x = row_stride(x) ? x : planner.copy(x, order);
  View y = planner.produce(result, order);
  if (!row_stride(y)) {
    y = planner.temporary(x.shape, order);
    planner.define(result, y);
  }
  const int64_t from = row_stride(x).value_or(0);
  const int64_t to = row_stride(y).value_or(0);
  planner.step(node.get()->op, {x, y}, [=](const Frame& frame) {
    parallel_for_ranges(extent.rows, kTaskElements / 4 / extent.columns, [&](Range rows, size_t) {
      kernel({rows.size(), extent.columns}, {frame[x] + rows.begin * from, from},
             {frame[y] + rows.begin * to, to});
    });
  });
}

Operation compile_softmax(Compiler& compiler, Node node) {
  compiler.operand(node.input(0));
  return [=, &kernels = compiler.kernels()](Planner& planner) {
    plan_rows(
        planner, node, node.ints("axis"), node.output(),
        [&kernels](Extent extent, ConstRows x, Rows y) { kernels.softmax(extent, x, 1, {}, y); });
  };
}

/// Takes the next node if it applies `op` to the result and a constant with an element for each
/// place along `axes`.
sdk::Constant take_per_column(Compiler& compiler, std::string_view op, Dims axes) {
  const Value x = compiler.result();
  const Value other = compiler.next_operand(op);
  if (!other || !other.is_constant() || other.rank() > x.rank()) {
    return {};
  }
  Axes found(x.rank(), 1);
  std::ranges::copy(other.shape(), found.begin() + (found.size() - other.shape().size()));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t wanted = std::ranges::count(axes, axis) > 0 ? x.shape()[axis] : 1;
    if (is_known(wanted) ? found[axis] != wanted : found[axis] == 1) {
      return {};
    }
  }
  compiler.take(compiler.next());
  return other.load();
}

Operation compile_layer_norm(Compiler& compiler, Node node) {
  compiler.operand(node.input(0));
  Axes axes = node.ints("axes", {});
  std::ranges::sort(axes);
  const sdk::Constant scale = take_per_column(compiler, "mul", axes);
  const sdk::Constant shift = take_per_column(compiler, "add", axes);
  return [=, &kernels = compiler.kernels(), result = compiler.result()](Planner& planner) {
    const Normalization norm{static_cast<float>(node.real("epsilon")), node.flag("keep_mean"),
                             static_cast<const float*>(scale.data),
                             static_cast<const float*>(shift.data)};
    plan_rows(planner, node, axes, result, [&kernels, norm](Extent extent, ConstRows x, Rows y) {
      kernels.layer_norm(norm, extent, x, y);
    });
  };
}

}  // namespace

OperationKinds normalization_operations() {
  return {{"softmax", compile_softmax}, {"layer_norm", compile_layer_norm}};
}

}  // namespace hexrun::cpu
