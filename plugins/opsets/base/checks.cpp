#include "checks.hpp"

#include <cctype>

namespace hexrun::base {

void require_kind(const TensorView& tensor, Kind kind) {
  const bool is_bool = tensor.dtype == HXR_BOOL;
  require(kind != Kind::kFloat || is_float(tensor.dtype),
          "the operator needs floats, but an input is ", tensor);
  require(kind != Kind::kNumber || !is_bool, "the operator needs numbers, but an input is ",
          tensor);
  require(kind != Kind::kInteger || !(is_bool || is_float(tensor.dtype)),
          "the operator needs integers, but an input is ", tensor);
  require(kind != Kind::kBool || is_bool, "the operator needs booleans, but an input is ", tensor);
}

void require_same_dtype(const TensorView& a, const TensorView& b) {
  require(a.dtype == b.dtype, "the inputs ", a, " and ", b,
          " differ in type; cast one to the other's type");
}

void require_indices(const TensorView& indices) {
  require(indices.dtype == HXR_I32 || indices.dtype == HXR_I64,
          "the indices must be i32 or i64, but are ", indices);
}

void require_along_axis(const TensorView& indices, const TensorView& whole, size_t axis) {
  bool fits = indices.rank == whole.rank;
  for (size_t i = 0; fits && i < indices.shape().size(); ++i) {
    fits = i == axis || !is_known(whole.dims[i]) || indices.dims[i] <= whole.dims[i];
  }
  require(fits, "the indices must have the rank of the data ", whole.shape(),
          " and, except along axis ", axis, ", no larger dimension, but are ", indices.shape());
}

Shape broadcast(Dims a, Dims b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t left = back <= a.size() ? a[a.size() - back] : 1;
    const int64_t right = back <= b.size() ? b[b.size() - back] : 1;
    require(left == 1 || right == 1 || may_equal(left, right), "the shapes ", a, " and ", b,
            " cannot be broadcast together");
    const bool left_decides = right == 1 || (is_known(left) && left != 1);
    shape[shape.size() - back] = left_decides ? left : right;
  }
  return shape;
}

size_t axis_of(Node node, int64_t rank) {
  const int64_t axis = node.integer("axis");
  require(axis >= 0 && axis < rank, "attribute 'axis' must be from 0 to ", rank - 1, ", but is ",
          axis);
  return axis;
}

std::vector<bool> axes_of(Node node, int64_t rank) {
  const Dims axes = node.ints("axes");
  std::vector<bool> listed(rank);
  for (const int64_t axis : axes) {
    require(axis >= 0 && axis < rank, "attribute 'axes' must hold axes from 0 to ", rank - 1,
            ", but is ", axes);
    require(!listed[axis], "attribute 'axes' must not list an axis twice, but is ", axes);
    listed[axis] = true;
  }
  return listed;
}

Cost named_cost(Node node, Inputs /*inputs*/, const TensorView& /*output*/) {
  Cost cost;
  char before = '_';
  for (const char letter : node.op()) {
    if (letter != '_') {
      cost.remark += before == '_' ? static_cast<char>(std::toupper(letter)) : letter;
    }
    before = letter;
  }
  return cost;
}

}  // namespace hexrun::base
