// Operators that find some of a tensor's elements, and so are sized by data.
#include <cmath>
#include <numeric>

#include "checks.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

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

Types infer_unique(Node /*node*/, Inputs inputs) {
  require(inputs[0].rank > 0, "it needs an axis, but gets ", inputs[0]);
  const Type open(HXR_I64, {HXR_UNKNOWN});
  return {open, {HXR_I64, {inputs[0].dims[0]}}, open};
}

/// Compares two rows. NaN equals itself, and is the largest.
std::function<bool(int64_t, int64_t)> order_of_rows(const TensorView& x) {
  const int64_t width = count_elements(x.shape().subspan(1));
  return visit_dtype(x.dtype, [&]<class T>(T) -> std::function<bool(int64_t, int64_t)> {
    return [all = x.elements<const T>(), width](int64_t i, int64_t j) {
      return std::ranges::lexicographical_compare(
          all.subspan(i * width, width), all.subspan(j * width, width),
          [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
    };
  });
}

void run_unique(Node node, Call call) {
  const auto is_below = order_of_rows(call.input(0));
  Shape rows(call.input(0).dims[0]);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, is_below);
  std::vector<Dims> groups;
  for (auto first = rows.begin(); first != rows.end(); first += std::ssize(groups.back())) {
    groups.emplace_back(first, std::upper_bound(first, rows.end(), *first, is_below));
  }
  if (!node.flag("sorted")) {
    std::ranges::sort(groups, {}, [](Dims group) { return group[0]; });
  }
  const auto output = [&](size_t index, int64_t length) {
    return call.allocate_output(index, {HXR_I64, Shape{length}}).elements<int64_t>();
  };
  const std::span<int64_t> firsts = output(0, std::ssize(groups));
  const std::span<int64_t> inverse = output(1, std::ssize(rows));
  const std::span<int64_t> counts = output(2, std::ssize(groups));
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    firsts[i] = groups[i][0];
    counts[i] = std::ssize(groups[i]);
    std::ranges::for_each(groups[i], [&](int64_t row) { inverse[row] = i; });
  }
}

}  // namespace

Ops distinct_ops() {
  return {
      {.name = "non_zero",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_non_zero,
       .run = run_non_zero},
      {.name = "unique",
       .outputs = 3,
       .attributes = "sorted",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_unique,
       .run = run_unique},
  };
}

}  // namespace hexrun::base
