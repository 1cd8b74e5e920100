// `non_zero`: the coordinates of the elements that are not 0. Its output is sized by data.
#include "checks.hpp"
#include "convert.hpp"

namespace hexrun::base {
namespace {

Types infer_non_zero(Node node, Inputs inputs) {
  const NonZero op(node);
  return {{HXR_I64, {inputs[op.x()].rank, HXR_UNKNOWN}}};
}

void run_non_zero(Node node, Call call) {
  const NonZero op(node);
  const TensorView x = call.input(op.x());
  const auto flags = sdk::allocate<bool>(x.size());
  const std::span<const bool> set(flags.get(), x.size());
  convert_elements(x, {HXR_BOOL, x.shape(), set.data()});
  Pacer pacer;
  Shape shape{x.rank, 0};
  pacer.for_each(std::ssize(set), [&](int64_t i) { shape[1] += set[i] ? 1 : 0; });
  int64_t* out = call.allocate_output(0, {HXR_I64, shape}).elements<int64_t>().data();
  const Shape strides = sdk::row_major_strides(x.shape());
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    pacer.for_each(std::ssize(set), [&](int64_t i) {
      if (set[i]) {
        *out++ = i / strides[axis] % x.dims[axis];
      }
    });
  }
}

}  // namespace

Ops non_zero_ops() {
  return {
      {.name = op_name(OpKind::kNonZero),
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_non_zero,
       .run = run_non_zero},
  };
}

}  // namespace hexrun::base
