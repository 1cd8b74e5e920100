// Operators that take indices from data, or find them in it.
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
  Shape indices = call.input(1).to_vector<int64_t>();
  for (int64_t& index : indices) {
    require(index >= -extent && index < extent, "the index ", index,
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

}  // namespace

Ops indexing_ops() {
  return {
      {.name = "gather",
       .inputs = 2,
       .attributes = "axis",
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
