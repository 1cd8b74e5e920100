// Operators that take indices from data, or find them in it.
#include <cmath>
#include <numeric>

#include "checks.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

Types infer_gather(Node node, Inputs inputs) {
  const TensorView indices = inputs[1];
  require(indices.dtype == HXR_I32 || indices.dtype == HXR_I64,
          "its indices must be i32 or i64, but are ", indices);
  Shape shape = inputs[0].copy_shape();
  const auto axis = shape.begin() + static_cast<ptrdiff_t>(axis_of(node, inputs[0].rank));
  shape.insert(shape.erase(axis), indices.shape().begin(), indices.shape().end());
  return {{inputs[0].dtype, shape}};
}

/// A negative index counts from the end.
void run_gather(Node node, Call call) {
  const TensorView table = call.input(0);
  const size_t axis = node.integer("axis");
  const int64_t extent = table.dims[axis];
  const auto row = static_cast<int64_t>(count_bytes(table.dtype, table.shape().subspan(axis + 1)));
  const int64_t least = node.flag("from_start_only") ? 0 : -extent;
  Shape indices = call.input(1).to_vector<int64_t>();
  for (int64_t& index : indices) {
    require(index >= least && index < extent, "the index ", index,
            " is out of range for an axis of ", extent);
    index += index < 0 ? extent : 0;
  }
  const auto* in = static_cast<const std::byte*>(table.data);
  auto* out = static_cast<std::byte*>(call.output().data);
  const int64_t blocks = call.output().size() > 0 ? count_elements(table.shape().first(axis)) : 0;
  for (int64_t block = 0; block < blocks; ++block) {
    for (const int64_t index : indices) {
      out = std::copy_n(in + (block * extent + index) * row, row, out);
    }
  }
}

Types infer_non_zero(Node /*node*/, Inputs inputs) {
  return {{HXR_I64, {inputs[0].rank, HXR_UNKNOWN}}};
}

void run_non_zero(Node /*node*/, Call call) {
  const TensorView x = call.input(0);
  const std::vector<bool> set = x.to_vector<bool>();
  const Shape shape{x.rank, std::ranges::count(set, true)};
  int64_t* out = call.allocate_output(0, {HXR_I64, shape}).elements<int64_t>().data();
  const Shape strides = sdk::row_major_strides(x.shape());
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    for (int64_t i = 0; i < std::ssize(set); ++i) {
      if (set[i]) {
        *out++ = i / strides[axis] % x.dims[axis];
      }
    }
  }
}

Types infer_arg_max(Node node, Inputs inputs) {
  require_kind(inputs[0], Kind::kNumber);
  Shape shape = inputs[0].copy_shape();
  int64_t& extent = shape[axis_of(node, inputs[0].rank)];
  require(extent != 0, "an empty axis has no largest element");
  extent = 1;
  return {{HXR_I64, shape}};
}

/// The first of equal elements, or the first NaN.
void run_arg_max(Node node, Call call) {
  const TensorView x = call.input(0);
  const size_t axis = node.integer("axis");
  const int64_t inner = count_elements(x.shape().subspan(axis + 1));
  const auto out = call.output().elements<int64_t>();
  dispatch<Kind::kNumber>(x.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      const T* line = static_cast<const T*>(x.data) + i / inner * x.dims[axis] * inner + i % inner;
      out[i] = 0;
      for (int64_t k = 1; k < x.dims[axis] && !std::isnan(line[out[i] * inner]); ++k) {
        out[i] = line[k * inner] <= line[out[i] * inner] ? out[i] : k;
      }
    }
  });
}

Types infer_iota(Node /*node*/, Inputs inputs) {
  const Shape count = inputs.extents(0);
  require(count.size() == 1, "it needs one count, but gets ", inputs[0]);
  return {{HXR_I64, count}};
}

void run_iota(Node /*node*/, Call call) {
  const auto out = call.output().elements<int64_t>();
  std::iota(out.begin(), out.end(), 0);
}

}  // namespace

Ops indexing_ops() {
  return {
      {.name = "arg_max",
       .attributes = "axis",
       .infer = infer_arg_max,
       .supports = arithmetic_types,
       .run = run_arg_max},
      {.name = "iota", .shape_inputs = input_mask(0), .infer = infer_iota, .run = run_iota},
      {.name = "gather",
       .inputs = 2,
       .attributes = "axis from_start_only",
       .moved_inputs = input_mask(0),
       .infer = infer_gather,
       .run = run_gather},
      {.name = "non_zero",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_non_zero,
       .supports = arithmetic_types,
       .run = run_non_zero},
  };
}

}  // namespace hexrun::base
