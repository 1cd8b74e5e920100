#include "checks.hpp"

#include <cctype>

namespace hexrun::base {

void require_kind(const TensorView& tensor, Kind kind) {
  const bool is_bool = tensor.dtype == HXR_BOOL;
  require(kind != Kind::kFloat || is_float(tensor.dtype), "it needs floats, but gets ", tensor);
  require(kind != Kind::kNumber || !is_bool, "it needs numbers, but gets ", tensor);
  require(kind != Kind::kInteger || !(is_bool || is_float(tensor.dtype)),
          "it needs integers, but gets ", tensor);
  require(kind != Kind::kBool || is_bool, "it needs booleans, but gets ", tensor);
}

void require_same_dtype(const TensorView& a, const TensorView& b) {
  require(a.dtype == b.dtype, "its inputs ", a, " and ", b, " differ in type");
}

void require_indices(const TensorView& indices) {
  require(indices.dtype == HXR_I32 || indices.dtype == HXR_I64,
          "its indices must be i32 or i64, but are ", indices);
}

void require_along_axis(const TensorView& indices, const TensorView& whole, size_t axis) {
  bool fits = indices.rank == whole.rank;
  for (size_t i = 0; fits && i < indices.shape().size(); ++i) {
    fits = i == axis || !is_known(whole.dims[i]) || indices.dims[i] <= whole.dims[i];
  }
  require(fits, "its indices ", indices.shape(), " do not suit ", whole.shape());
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

void require_spreads(const TensorView& operand, const TensorView& whole) {
  const auto spreads = [](int64_t from, int64_t to) { return from == 1 || may_equal(from, to); };
  require(operand.rank <= whole.rank &&
              std::ranges::equal(operand.shape(), whole.shape().last(operand.rank), spreads),
          "it cannot broadcast ", operand.shape(), " to ", whole.shape());
}

size_t axis_of(Node node, int64_t rank) {
  const int64_t axis = node.integer("axis");
  require(axis >= 0 && axis < rank, "the axis ", axis, " is out of range for rank ", rank);
  return axis;
}

std::vector<bool> axes_of(Node node, int64_t rank) {
  const Dims axes = node.ints("axes");
  std::vector<bool> listed(rank);
  for (const int64_t axis : axes) {
    require(axis >= 0 && axis < rank, "the axes ", axes, " are out of range for rank ", rank);
    require(!listed[axis], "the axes ", axes, " hold one twice");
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
