// `top_k` and `arg_max`, which find the largest or the smallest elements along one axis.
#include <cmath>

#include "axis_lines.hpp"
#include "checks.hpp"
#include "common/ordering.hpp"

namespace hexrun::base {
namespace {

Types infer_arg_max(Node node, Inputs inputs) {
  const ArgMax op(node);
  require_kind(inputs[op.x()], Kind::kNumber);
  Shape shape = inputs[op.x()].copy_shape();
  int64_t& extent = shape[axis_of(node, inputs[op.x()].rank)];
  require(extent != 0, "the axis to search must not be empty, but the input is ", inputs[op.x()]);
  extent = 1;
  return {{HXR_I64, shape}};
}

/// Finds the first of equal extremes, or the first NaN. With `last`, it searches from the end.
void run_arg_max(Node node, Call call) {
  const ArgMax op(node);
  const AxisLines lines(op.axis(), call.input(op.x()));
  const bool smallest = op.smallest();
  const int64_t step = op.last() ? -1 : 1;
  const auto out = call.output().elements<int64_t>();
  Pacer pacer;
  dispatch<Kind::kNumber>(call.input(op.x()).dtype, [&]<class T>(T) {
    const auto x = call.input(op.x()).elements<const T>();
    for (int64_t line = 0; line < lines.count; ++line) {
      const T* first = &x[lines.at(line, 0)];
      int64_t best = step > 0 ? 0 : lines.length - 1;
      pacer.for_each(lines.length, [&, start = best](int64_t count) {
        const int64_t i = start + count * step;
        const T held = first[best * lines.step];
        const T next = first[i * lines.step];
        best = std::isnan(held) || (smallest ? next >= held : next <= held) ? best : i;
      });
      out[line] = best;
    }
  });
}

Types infer_top_k(Node node, Inputs inputs) {
  const TopK op(node);
  require_kind(inputs[op.x()], Kind::kNumber);
  Shape shape = inputs[op.x()].copy_shape();
  int64_t& extent = shape[axis_of(node, inputs[op.x()].rank)];
  require(may_equal(inputs[op.count()].size(), 1), "k must have one element, but is ",
          inputs[op.count()]);
  const int64_t count =
      inputs[op.count()].has_shape() ? inputs.extents(op.count())[0] : HXR_UNKNOWN;
  require(!is_known(count) || (count >= 0 && (count <= extent || !is_known(extent))),
          "k must be from 0 to the length of the axis, but is ", count, " for an input of ",
          inputs[op.x()].shape());
  extent = count;
  return {{inputs[op.x()].dtype, shape}, {HXR_I64, shape}};
}

/// Heap selection, in O(count × log k) time: fills `best` with the k indices below `count` that
/// come first in the order of `precedes`. The top of the heap is the worst index so far, so most
/// others cost one comparison.
template <class Precedes>
void select_first(std::span<int64_t> best, int64_t count, const Precedes& precedes, Pacer& pacer) {
  const auto paced = [&](int64_t i, int64_t j) {
    pacer.stop_if_cancelled_before(1);
    return precedes(i, j);
  };
  const int64_t held = std::ssize(best);
  pacer.for_each(held, [&](int64_t i) { best[i] = i; });
  std::ranges::make_heap(best, paced);
  pacer.for_each(count - held, [&](int64_t later) {
    if (precedes(held + later, best.front())) {
      std::ranges::pop_heap(best, paced);
      best.back() = held + later;
      std::ranges::push_heap(best, paced);
    }
  });
  std::ranges::sort_heap(best, paced);
}

/// Equal elements keep their order, and a NaN is larger than any number.
void run_top_k(Node node, Call call) {
  const TopK op(node);
  const AxisLines from(op.axis(), call.input(op.x()));
  const AxisLines to(op.axis(), call.output());
  const bool smallest = op.smallest();
  const auto indices = call.output(1).elements<int64_t>();
  Table<int64_t> order = filled<int64_t>(to.count > 0 ? to.length : 0);
  Pacer pacer;
  dispatch<Kind::kNumber>(call.input(op.x()).dtype, [&]<class T>(T) {
    const auto x = call.input(op.x()).elements<const T>();
    const auto values = call.output().elements<T>();
    for (int64_t line = 0; line < to.count; ++line) {
      const T* first = &x[from.at(line, 0)];
      const auto precedes = [=, step = from.step](int64_t i, int64_t j) {
        const T low = first[(smallest ? i : j) * step];
        const T high = first[(smallest ? j : i) * step];
        return less_with_nan_last(low, high) || (i < j && !less_with_nan_last(high, low));
      };
      select_first(order, from.length, precedes, pacer);
      pacer.for_each(to.length, [&](int64_t i) {
        values[to.at(line, i)] = first[order[i] * from.step];
        indices[to.at(line, i)] = order[i];
      });
    }
  });
}

}  // namespace

Ops top_k_ops() {
  return {
      {.name = op_name(OpKind::kArgMax),
       .attributes = "axis smallest last",
       .infer = infer_arg_max,
       .run = run_arg_max},
      {.name = op_name(OpKind::kTopK),
       .inputs = 2,
       .outputs = 2,
       .attributes = "axis smallest",
       .shape_inputs = input_mask(1),
       .infer = infer_top_k,
       .run = run_top_k},
  };
}

}  // namespace hexrun::base
