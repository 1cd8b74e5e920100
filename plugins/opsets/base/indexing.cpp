// Operators that take indices from data, and one that makes indices.
#include <cmath>
#include <utility>

#include "checks.hpp"
#include "hexrun/base/slice.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

Types infer_gather(Node node, Inputs inputs) {
  const TensorView indices = inputs[1];
  require_indices(indices);
  Shape shape = inputs[0].copy_shape();
  const auto axis = shape.begin() + static_cast<ptrdiff_t>(axis_of(node, inputs[0].rank));
  shape.insert(shape.erase(axis), indices.shape().begin(), indices.shape().end());
  return {{inputs[0].dtype, shape}};
}

void run_gather(Node node, Call call) {
  const TensorView table = call.input(0);
  const size_t axis = node.integer("axis");
  const int64_t extent = table.dims[axis];
  const auto row = static_cast<int64_t>(count_bytes(table.dtype, table.shape().subspan(axis + 1)));
  const bool from_start_only = node.flag("from_start_only");
  const Indices indices(call.input(1));
  const int64_t count = call.input(1).size();
  const auto checked = [&](int64_t i) {
    return checked_index(indices[i], extent, from_start_only);
  };
  Pacer pacer;
  if (call.output().size() == 0) {
    pacer.for_each(count, checked);
    return;
  }
  const auto* in = static_cast<const std::byte*>(table.data);
  auto* out = static_cast<std::byte*>(call.output().data);
  const int64_t blocks = count_elements(table.shape().first(axis));
  for (int64_t block = 0; block < blocks; ++block) {
    for (int64_t i = 0; i < count; ++i, out += row) {
      pacer.copy(in + (block * extent + checked(i)) * row, row, out);
    }
  }
}

Types infer_gather_elements(Node node, Inputs inputs) {
  const TensorView indices = inputs[1];
  require_indices(indices);
  require_along_axis(indices, inputs[0], axis_of(node, inputs[0].rank));
  return {{inputs[0].dtype, indices.copy_shape()}};
}

void run_gather_elements(Node node, Call call) {
  const TensorView table = call.input(0);
  const Dims shape = call.output().shape();
  const size_t axis = node.integer("axis");
  const Indices indices(call.input(1));
  Shape strides = sdk::row_major_strides(table.shape());
  const int64_t step = std::exchange(strides[axis], 0);
  const auto size = static_cast<int64_t>(size_of(table.dtype));
  auto* out = static_cast<std::byte*>(call.output().data);
  const sdk::LoopNest<2> loops(shape, {sdk::row_major_strides(shape), strides});
  Pacer().for_each(loops, [&](const auto& at) {
    const int64_t element = at[1] + checked_index(indices[at[0]], table.dims[axis]) * step;
    out = std::copy_n(static_cast<const std::byte*>(table.data) + element * size, size, out);
  });
}

/// The last axis of the indices holds tuples, which index the axes after the batch's.
Types infer_gather_nd(Node node, Inputs inputs) {
  const Dims table = inputs[0].shape();
  require_indices(inputs[1]);
  Shape shape = inputs[1].copy_shape();
  const int64_t batch = node.integer("batch_axes");
  const int64_t tuple = shape.empty() ? 0 : shape.back();
  require(batch >= 0 && batch < std::min(inputs[0].rank, inputs[1].rank) &&
              may_match(table.first(batch), Dims(shape).first(batch)) && tuple != 0 &&
              tuple <= std::ssize(table) - batch,
          "the indices must be tuples that address the data ", table, " after ", batch, " matching batch axes, but have the shape ", shape);
  if (!is_known(tuple)) {
    return {Type::of_unknown_rank(inputs[0].dtype)};
  }
  shape.pop_back();
  shape.insert(shape.end(), table.begin() + batch + tuple, table.end());
  return {{inputs[0].dtype, shape}};
}

void run_gather_nd(Node node, Call call) {
  const TensorView table = call.input(0);
  const size_t batch = node.integer("batch_axes");
  const size_t tuple = call.input(1).shape().back();
  const Indices indices(call.input(1));
  const size_t count = call.input(1).size();
  const size_t per_batch = count_elements(call.input(1).shape().subspan(batch));
  const size_t bytes = count_bytes(table.dtype, table.shape().subspan(batch + tuple));
  auto* out = static_cast<std::byte*>(call.output().data);
  Pacer pacer;
  for (size_t first = 0; first < count; first += tuple, out += bytes) {
    pacer.stop_if_cancelled_before(1);
    size_t slice = first / per_batch;
    for (size_t i = 0; i < tuple; ++i) {
      const int64_t extent = table.dims[batch + i];
      slice = slice * extent + checked_index(indices[first + i], extent);
    }
    pacer.copy(static_cast<const std::byte*>(table.data) + slice * bytes, bytes, out);
  }
}

Types infer_iota(Node /*node*/, Inputs inputs) {
  const Shape count = inputs.extents(0);
  require(count.size() == 1, "the count must have one element, but is ", inputs[0]);
  return {{HXR_I64, count}};
}

void run_iota(Node /*node*/, Call call) {
  const auto out = call.output().elements<int64_t>();
  Pacer().for_each(std::ssize(out), [&](int64_t i) { out[i] = i; });
}

}  // namespace

Ops indexing_ops() {
  return {
      {.name = "gather_elements",
       .inputs = 2,
       .attributes = "axis",
       .infer = infer_gather_elements,
       .run = run_gather_elements},
      {.name = "gather_nd",
       .inputs = 2,
       .attributes = "batch_axes",
       .infer = infer_gather_nd,
       .run = run_gather_nd},
      {.name = "iota", .shape_inputs = input_mask(0), .infer = infer_iota, .run = run_iota},
      {.name = "gather",
       .inputs = 2,
       .attributes = "axis from_start_only",
       .moved_inputs = input_mask(0),
       .infer = infer_gather,
       .run = run_gather},
  };
}

}  // namespace hexrun::base
