// `scatter_elements` and `scatter_nd`, which write updates into a copy of a tensor, at indices that
// come from data.
#include <utility>

#include "checks.hpp"
#include "convert.hpp"
#include "hexrun/base/slice.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

Reduction reduction_of(Node node) {
  return node.choice<Reduction>("reduction", {"none", "add", "mul", "max", "min"});
}

template <class T>
T combine(Reduction reduction, T old, T update) {
  switch (reduction) {
    case Reduction::kAdd:
      return static_cast<T>(wrapping(old) + wrapping(update));
    case Reduction::kMul:
      return static_cast<T>(std::multiplies()(wrapping(old), wrapping(update)));
    case Reduction::kMax:
      return update != update || update > old ? update : old;  // NOLINT: it tests for NaN.
    case Reduction::kMin:
      return update != update || update < old ? update : old;  // NOLINT
    default:
      return update;
  }
}

/// The updates are runs of `length` elements, and `starts` says where each goes. They go in order.
void scatter(Node node, Call call, Dims starts, int64_t length) {
  const Reduction reduction = reduction_of(node);
  Pacer pacer;
  pacer.copy(call.input(0).data, call.output().bytes(), call.output().data);
  dispatch<Kind::kAny>(call.output().dtype, [&]<class T>(T) {
    const std::span<T> out = call.output().elements<T>();
    const T* update = call.input(2).elements<const T>().data();
    const auto apply = [&](T& element) { element = combine(reduction, element, *update++); };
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
  reduction_of(node);
  require_indices(inputs[1]);
  require_same_dtype(inputs[0], inputs[2]);
  require(may_match(inputs[2].shape(), of_updates), "the updates must be ", of_updates, ", but are ", inputs[2].shape());
}

Types infer_scatter_elements(Node node, Inputs inputs) {
  check_operands(node, inputs, inputs[1].copy_shape());
  require_along_axis(inputs[1], inputs[0], axis_of(node, inputs[0].rank));
  return {inputs[0]};
}

void run_scatter_elements(Node node, Call call) {
  const Dims whole = call.input(0).shape();
  const Dims shape = call.input(1).shape();
  const size_t axis = node.integer("axis");
  const Indices indices(call.input(1));
  Table<int64_t> starts = filled<int64_t>(call.input(1).size());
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
  const Dims whole = inputs[0].shape();
  Shape shape = inputs[1].copy_shape();
  require(!shape.empty(), "the indices must have rank 1 or more, but are a scalar");
  const int64_t tuple =
      is_known(shape.back()) ? shape.back() : inputs[0].rank + inputs[1].rank - 1 - inputs[2].rank;
  require(tuple >= 0 && tuple <= inputs[0].rank, "the last dimension of the indices must be at most the rank of the data ", whole, ", but the indices are ", shape);
  shape.pop_back();
  shape.insert(shape.end(), whole.begin() + tuple, whole.end());
  check_operands(node, inputs, shape);
  return {inputs[0]};
}

void run_scatter_nd(Node node, Call call) {
  const Dims whole = call.input(0).shape();
  const Dims shape = call.input(1).shape();
  const Indices indices(call.input(1));
  const Shape strides = sdk::row_major_strides(whole);
  const size_t tuple = shape.back();
  Table<int64_t> starts = filled<int64_t>(count_elements(shape.first(shape.size() - 1)));
  Pacer().for_each(call.input(1).size(), [&](int64_t i) {
    starts[i / tuple] += checked_index(indices[i], whole[i % tuple]) * strides[i % tuple];
  });
  scatter(node, call, starts, count_elements(whole.subspan(tuple)));
}

}  // namespace

Ops scattering_ops() {
  return {
      {.name = "scatter_elements",
       .inputs = 3,
       .attributes = "axis reduction",
       .infer = infer_scatter_elements,
       .run = run_scatter_elements},
      {.name = "scatter_nd",
       .inputs = 3,
       .attributes = "reduction",
       .infer = infer_scatter_nd,
       .run = run_scatter_nd},
  };
}

}  // namespace hexrun::base
