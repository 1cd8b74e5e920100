// `shape`, and the operators that give the same elements another shape: `reshape_op`, `flatten`,
// `squeeze` and `unsqueeze`.
#include "checks.hpp"

namespace hexrun::base {
namespace {

/// Returns the dimension that a target's -1 stands for, or -1 if none fits. Axes that a 0 copies
/// cancel out, so they need not be known.
int64_t remaining_extent(Shape source, Shape shape, const std::vector<size_t>& copied) {
  for (const size_t axis : copied) {
    if (!is_known(source[axis])) {
      source[axis] = shape[axis] = 1;
    }
  }
  std::erase(shape, -1);
  const int64_t total = count_elements(source);
  const int64_t taken = count_elements(shape);
  if (!is_known(total) || !is_known(taken)) {
    return HXR_UNKNOWN;
  }
  return taken != 0 && total % taken == 0 ? total / taken : -1;
}

Types infer_reshape(Node node, Inputs inputs) {
  const Reshape op(node);
  const TensorView x = inputs[op.x()];
  const Shape target = inputs.extents(op.target());
  if (!inputs[op.target()].has_shape()) {
    return {Type::of_unknown_rank(x.dtype)};
  }
  require(std::ranges::count(target, -1) <= 1, "the target shape may have one -1, but is ", target);
  const bool may_be_literal = op.zero_if_empty() && std::ranges::count(target, 0) > 0;
  Shape shape = target;
  if (may_be_literal && !is_known(x.size())) {
    std::ranges::replace_if(
        shape, [](int64_t extent) { return extent == 0 || extent == -1; }, HXR_UNKNOWN);
  }
  const bool is_literal = op.allow_zero() || (may_be_literal && x.size() == 0);
  std::vector<size_t> copied;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !is_literal) {
      require(axis < x.shape().size(), "the target shape ", target, " has a 0 at axis ", axis,
              ", which copies that dimension, but the input is only ", x);
      shape[axis] = x.dims[axis];
      copied.push_back(axis);
    }
  }
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) {
    *open = remaining_extent(x.copy_shape(), shape, copied);
  }
  require(std::ranges::count(shape, -1) == 0 && may_equal(count_elements(shape), x.size()),
          "cannot reshape ", x.shape(), " to ", target, ": the element count must not change");
  return {{x.dtype, shape}};
}

Types infer_flatten(Node node, Inputs inputs) {
  const Reshape op(node);
  const Dims shape = inputs[op.x()].shape();
  const size_t axis = axis_of(node, inputs[op.x()].rank + 1);
  return {{inputs[op.x()].dtype,
           {count_elements(shape.first(axis)), count_elements(shape.subspan(axis))}}};
}

Types infer_squeeze(Node node, Inputs inputs) {
  const Reshape op(node);
  const TensorView x = inputs[op.x()];
  const std::vector<bool> listed =
      op.has_axes() ? axes_of(node, x.rank) : std::vector(x.rank, true);
  const bool only_ones = !op.has_axes() || op.only_ones();
  Shape shape;
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    if (listed[axis] && only_ones && !is_known(x.dims[axis])) {
      return {Type::of_unknown_rank(x.dtype)};
    }
    if (!listed[axis] || !may_equal(x.dims[axis], 1)) {
      require(!listed[axis] || only_ones, "cannot squeeze axis ", axis, " of ", x.shape(),
              ": the dimension must be 1");
      shape.push_back(x.dims[axis]);
    }
  }
  return {{x.dtype, shape}};
}

Types infer_unsqueeze(Node node, Inputs inputs) {
  const Reshape op(node);
  const int64_t* next = inputs[op.x()].dims;
  Shape shape;
  for (const bool added : axes_of(node, inputs[op.x()].rank + std::ssize(op.axes()))) {
    shape.push_back(added ? 1 : *next++);
  }
  return {{inputs[op.x()].dtype, shape}};
}

void run_copy(Node /*node*/, Call call) {
  Pacer().copy(call.input(0).data, call.output().bytes(), call.output().data);
}

Op view_op(OpKind kind, const char* attributes, Types (*infer)(Node, Inputs)) {
  return {.name = op_name(kind),
          .attributes = attributes,
          .flags = HXR_OP_ALIASES_INPUT,
          .moved_inputs = input_mask(0),
          .infer = infer,
          .run = run_copy};
}

Op reshape_op() {
  Op op = view_op(OpKind::kReshape, "allow_zero zero_if_empty", infer_reshape);
  op.inputs = 2;
  op.shape_inputs = input_mask(1);
  return op;
}

Types infer_shape(Node /*node*/, Inputs inputs) { return {{HXR_I64, {inputs[0].rank}}}; }

void run_shape(Node /*node*/, Call call) {
  std::ranges::copy(call.input(0).shape(), call.output().elements<int64_t>().begin());
}

}  // namespace

Ops reshape_ops() {
  return {
      reshape_op(),
      view_op(OpKind::kFlatten, "axis", infer_flatten),
      view_op(OpKind::kSqueeze, "axes only_ones", infer_squeeze),
      view_op(OpKind::kUnsqueeze, "axes", infer_unsqueeze),
      {.name = op_name(OpKind::kShape),
       .flags = HXR_OP_READS_ONLY_SHAPES,
       .infer = infer_shape,
       .run = run_shape},
  };
}

}  // namespace hexrun::base
