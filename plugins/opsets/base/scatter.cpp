// `scatter_elements` and `scatter_nd`, which write updates into a copy of a tensor, at indices that
// come from data.
#include <utility>

#include "checks.hpp"
#include "common/scatter_reduction.hpp"
#include "hexrun/base/slice.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

/// Applies the updates in order. They are runs of `length` elements, and `starts` has the offset at
/// which each run goes.
void scatter(Node node, Call call, Dims starts, int64_t length) {
  const Scatter op(node);
  const ScatterReduction reduction = scatter_reduction_of(node);
  Pacer pacer;
  pacer.copy(call.input(op.x()).data, call.output().bytes(), call.output().data);
  dispatch<Kind::kAny>(call.output().dtype, [&]<class T>(T) {
    const std::span<T> out = call.output().elements<T>();
    const T* update = call.input(op.updates()).elements<const T>().data();
    const auto apply = [&](T& element) { element = scattered(reduction, element, *update++); };
    if (length == 1) {
      pacer.for_each(std::ssize(starts), [&](int64_t i) { apply(out[starts[i]]); });
      return;
    }
    for (const int64_t start : starts) {
      pacer.for_each(length, [&](int64_t i) { apply(out[start + i]); });
    }
  });
}

void check_operands(Node node, Inputs inputs, const Shape& of_updates) {
  const Scatter op(node);
  scatter_reduction_of(node);
  require_indices(inputs[op.indices()]);
  require_same_dtype(inputs[op.x()], inputs[op.updates()]);
  require(may_match(inputs[op.updates()].shape(), of_updates), "the updates must be ", of_updates,
          ", but are ", inputs[op.updates()].shape());
}

Types infer_scatter_elements(Node node, Inputs inputs) {
  const Scatter op(node);
  check_operands(node, inputs, inputs[op.indices()].copy_shape());
  require_along_axis(inputs[op.indices()], inputs[op.x()], axis_of(node, inputs[op.x()].rank));
  return {inputs[op.x()]};
}

void run_scatter_elements(Node node, Call call) {
  const Scatter op(node);
  const Dims whole = call.input(op.x()).shape();
  const Dims shape = call.input(op.indices()).shape();
  const size_t axis = op.axis();
  const Indices indices(call.input(op.indices()));
  Table<int64_t> starts = filled<int64_t>(call.input(op.indices()).size());
  Shape strides = sdk::row_major_strides(whole);
  const int64_t step = std::exchange(strides[axis], 0);
  const sdk::LoopNest<2> loops(shape, {sdk::row_major_strides(shape), strides});
  Pacer().for_each(loops, [&](const auto& at) {
    starts[at[0]] = at[1] + checked_index(indices[at[0]], whole[axis]) * step;
  });
  scatter(node, call, starts, 1);
}

/// The last axis of the indices holds tuples, which index the first axes.
Types infer_scatter_nd(Node node, Inputs inputs) {
  const Scatter op(node);
  const Dims whole = inputs[op.x()].shape();
  Shape shape = inputs[op.indices()].copy_shape();
  require(!shape.empty(), "the indices must have rank 1 or more, but are a scalar");
  const int64_t tuple = is_known(shape.back()) ? shape.back()
                                               : inputs[op.x()].rank + inputs[op.indices()].rank -
                                                     1 - inputs[op.updates()].rank;
  require(tuple >= 0 && tuple <= inputs[op.x()].rank,
          "the last dimension of the indices must be at most the rank of the data ", whole,
          ", but the indices are ", shape);
  shape.pop_back();
  shape.insert(shape.end(), whole.begin() + tuple, whole.end());
  check_operands(node, inputs, shape);
  return {inputs[op.x()]};
}

void run_scatter_nd(Node node, Call call) {
  const Scatter op(node);
  const Dims whole = call.input(op.x()).shape();
  const Dims shape = call.input(op.indices()).shape();
  const Indices indices(call.input(op.indices()));
  const Shape strides = sdk::row_major_strides(whole);
  const size_t tuple = shape.back();
  Table<int64_t> starts = filled<int64_t>(count_elements(shape.first(shape.size() - 1)));
  Pacer().for_each(call.input(op.indices()).size(), [&](int64_t i) {
    starts[i / tuple] += checked_index(indices[i], whole[i % tuple]) * strides[i % tuple];
  });
  scatter(node, call, starts, count_elements(whole.subspan(tuple)));
}

}  // namespace

Ops scatter_ops() {
  return {
      {.name = op_name(OpKind::kScatterElements),
       .inputs = 3,
       .attributes = "axis reduction",
       .infer = infer_scatter_elements,
       .run = run_scatter_elements},
      {.name = op_name(OpKind::kScatterNd),
       .inputs = 3,
       .attributes = "reduction",
       .infer = infer_scatter_nd,
       .run = run_scatter_nd},
  };
}

}  // namespace hexrun::base
