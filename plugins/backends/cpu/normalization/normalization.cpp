// Softmax and layer norm, along any axes.
#include "cpu/normalization/layer_norm.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

using NormalizeRows = std::function<void(Extent, ConstRows, Rows)>;

/// Plans `normalize` on the rows that `axes` span, in their order. If need be, it copies them
/// first.
void plan_normalization(Planner& planner, Node node, Dims axes, Value result,
                        const NormalizeRows& normalize) {
  // A fused scale may turn out to broadcast an extent of 1, which changes no statistic.
  View x = planner.view(base::first_input(node)).broadcast_to(planner.shape(result));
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
    y = planner.temporary(HXR_F32, x.shape, order);
    planner.define(result, y);
  }
  const int64_t x_stride = row_stride(x).value_or(0);
  const int64_t y_stride = row_stride(y).value_or(0);
  planner.add_step(node.get()->op, {x, y}, [=](const Frame& frame) {
    parallel_for_ranges(extent.rows, kTaskElements / 4 / extent.columns, [&](Range rows, size_t) {
      normalize({rows.size(), extent.columns},
                {frame.data<float>(x) + rows.begin * x_stride, x_stride},
                {frame.data<float>(y) + rows.begin * y_stride, y_stride});
    });
  });
}

Operation compile_softmax(Compiler& compiler, Node node) {
  const base::Softmax softmax(node);
  compiler.keep(softmax.x());
  const auto kernel = compiler.kernels().normalization->softmax;
  return [node, kernel, axes = Axes{softmax.axis()}](Planner& planner) {
    plan_normalization(
        planner, node, axes, node.output(),
        [kernel](Extent extent, ConstRows x, Rows y) { kernel(extent, x, 1, {}, y); });
  };
}

/// Whether `operand` is a constant with an element for each place of `x` along `axes`.
bool is_per_column(Value operand, Value x, Dims axes) {
  if (!operand.is_constant() || operand.rank() > x.rank()) {
    return false;
  }
  Axes found(x.rank(), 1);
  std::ranges::copy(operand.shape(), found.begin() + (found.size() - operand.shape().size()));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t wanted = std::ranges::count(axes, axis) > 0 ? x.shape()[axis] : 1;
    if (is_known(wanted) ? found[axis] != wanted : found[axis] == 1) {
      return false;
    }
  }
  return true;
}

}  // namespace

FusedLayerNorm::FusedLayerNorm(Compiler& compiler, Node node) : norm_(node), axes_(norm_.axes()) {
  compiler.keep(x());
  std::ranges::sort(axes_);

  Value scale;
  Value shift;
  const auto take_scale_or_shift = [&](Node next, Value result) {
    const bool is_scale = !scale && is(next, OpKind::kMul);
    if (shift || !(is_scale || is(next, OpKind::kAdd))) {
      return false;
    }
    const Value operand = base::Binary(next).other_than(result);
    if (!is_per_column(operand, result, axes_)) {
      return false;
    }
    (is_scale ? scale : shift) = operand;
    return true;
  };
  result_ = compiler.fuse({.post_op = take_scale_or_shift}).output();
  scales_ = load_if_present(scale);
  shifts_ = load_if_present(shift);
}

void FusedLayerNorm::operator()(Planner& planner) const {
  plan_normalization(planner, norm_, axes_, result_,
                     std::bind_front(planner.kernels().normalization->layer_norm, parameters()));
}

OperatorRows normalization_operators() { return {{OpKind::kSoftmax, compile_softmax}}; }

}  // namespace hexrun::cpu
