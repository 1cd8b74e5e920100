// `gather`, `gather_elements` and `gather_nd`. Their indices come from data, so every run checks
// them.
#include <utility>

#include "checks.hpp"
#include "hexrun/base/slice.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

Types infer_gather(Node node, Inputs inputs) {
  const Gather gather(node);
  const TensorView indices = inputs[gather.indices()];
  require_indices(indices);
  Shape shape = inputs[gather.x()].copy_shape();
  const auto axis = shape.begin() + static_cast<ptrdiff_t>(axis_of(node, inputs[gather.x()].rank));
  shape.insert(shape.erase(axis), indices.shape().begin(), indices.shape().end());
  return {{inputs[gather.x()].dtype, shape}};
}

void run_gather(Node node, Call call) {
  const Gather gather(node);
  const TensorView table = call.input(gather.x());
  const size_t axis = gather.axis();
  const int64_t extent = table.dims[axis];
  const auto row = static_cast<int64_t>(count_bytes(table.dtype, table.shape().subspan(axis + 1)));
  const bool from_start_only = gather.from_start_only();
  const Indices indices(call.input(gather.indices()));
  const int64_t count = call.input(gather.indices()).size();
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
  const Gather gather(node);
  const TensorView indices = inputs[gather.indices()];
  require_indices(indices);
  require_along_axis(indices, inputs[gather.x()], axis_of(node, inputs[gather.x()].rank));
  return {{inputs[gather.x()].dtype, indices.copy_shape()}};
}

void run_gather_elements(Node node, Call call) {
  const Gather gather(node);
  const TensorView table = call.input(gather.x());
  const Dims shape = call.output().shape();
  const size_t axis = gather.axis();
  const Indices indices(call.input(gather.indices()));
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
  const GatherNd gather(node);
  const Dims table = inputs[gather.x()].shape();
  require_indices(inputs[gather.indices()]);
  Shape shape = inputs[gather.indices()].copy_shape();
  const int64_t batch = gather.batch_axes();
  const int64_t tuple = shape.empty() ? 0 : shape.back();
  require(batch >= 0 && batch < std::min(inputs[gather.x()].rank, inputs[gather.indices()].rank) &&
              may_match(table.first(batch), Dims(shape).first(batch)) && tuple != 0 &&
              tuple <= std::ssize(table) - batch,
          "the indices must be tuples that address the data ", table, " after ", batch,
          " matching batch axes, but have the shape ", shape);
  if (!is_known(tuple)) {
    return {Type::of_unknown_rank(inputs[gather.x()].dtype)};
  }
  shape.pop_back();
  shape.insert(shape.end(), table.begin() + batch + tuple, table.end());
  return {{inputs[gather.x()].dtype, shape}};
}

void run_gather_nd(Node node, Call call) {
  const GatherNd gather(node);
  const TensorView table = call.input(gather.x());
  const size_t batch = gather.batch_axes();
  const size_t tuple = call.input(gather.indices()).shape().back();
  const Indices indices(call.input(gather.indices()));
  const size_t count = call.input(gather.indices()).size();
  const size_t per_batch = count_elements(call.input(gather.indices()).shape().subspan(batch));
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

}  // namespace

Ops gather_ops() {
  return {
      {.name = op_name(OpKind::kGatherElements),
       .inputs = 2,
       .attributes = "axis",
       .infer = infer_gather_elements,
       .run = run_gather_elements},
      {.name = op_name(OpKind::kGatherNd),
       .inputs = 2,
       .attributes = "batch_axes",
       .infer = infer_gather_nd,
       .run = run_gather_nd},
      {.name = op_name(OpKind::kGather),
       .inputs = 2,
       .attributes = "axis from_start_only",
       .moved_inputs = input_mask(0),
       .infer = infer_gather,
       .run = run_gather},
  };
}

}  // namespace hexrun::base
