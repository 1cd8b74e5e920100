// `unique`: the distinct rows of a tensor. Its outputs are sized by data.
#include <cmath>

#include "checks.hpp"

namespace hexrun::base {
namespace {

Types infer_unique(Node node, Inputs inputs) {
  const Unique op(node);
  require(inputs[op.x()].rank > 0, "the input must have rank 1 or more, but is ", inputs[op.x()]);
  const Type open(HXR_I64, {HXR_UNKNOWN});
  return {open, {HXR_I64, {inputs[op.x()].dims[0]}}, open};
}

/// Returns a lexicographic comparison of two rows, given their indices. NaN equals itself, and is
/// larger than any number.
std::function<std::weak_ordering(int64_t, int64_t)> order_of_rows(const TensorView& x,
                                                                  Pacer& pacer) {
  const int64_t width = count_elements(x.shape().subspan(1));
  return visit_dtype(x.dtype, [&]<class T>(T) -> decltype(order_of_rows(x, pacer)) {
    return [all = x.elements<const T>().data(), width, &pacer](int64_t i, int64_t j) {
      pacer.stop_if_cancelled_before(width + 1);
      return std::lexicographical_compare_three_way(
          all + i * width, all + (i + 1) * width, all + j * width, all + (j + 1) * width,
          [](T a, T b) {
            return std::pair(std::isnan(a), a > b) <=> std::pair(std::isnan(b), b > a);
          });
    };
  });
}

/// Sorts the rows, and groups equal ones. The outputs are each distinct row's first index, each
/// row's group, and each group's size.
void run_unique(Node node, Call call) {
  const Unique op(node);
  Pacer pacer;
  const auto compare = order_of_rows(call.input(op.x()), pacer);
  Table<int64_t> rows = tabulate(call.input(op.x()).dims[0], [](int64_t row) { return row; });
  std::ranges::sort(rows, [&](int64_t i, int64_t j) {
    const std::weak_ordering order = compare(i, j);
    return std::is_eq(order) ? i < j : std::is_lt(order);
  });
  Table<Dims> groups;
  for (auto first = rows.begin(); first != rows.end(); first += std::ssize(groups.back())) {
    const auto differs = [&](int64_t row) { return std::is_neq(compare(*first, row)); };
    groups.emplace_back(first, std::find_if(first + 1, rows.end(), differs));
  }
  if (!op.sorted()) {
    std::ranges::sort(groups, {}, [&](Dims group) {
      pacer.stop_if_cancelled_before(1);
      return group[0];
    });
  }
  const auto output = [&](size_t index, int64_t length) {
    return call.allocate_output(index, {HXR_I64, Shape{length}}).elements<int64_t>();
  };
  const std::span<int64_t> firsts = output(0, std::ssize(groups));
  const std::span<int64_t> inverse = output(1, std::ssize(rows));
  const std::span<int64_t> counts = output(2, std::ssize(groups));
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    pacer.stop_if_cancelled_before(std::ssize(groups[i]));
    firsts[i] = groups[i][0];
    counts[i] = std::ssize(groups[i]);
    std::ranges::for_each(groups[i], [&](int64_t row) { inverse[row] = i; });
  }
}

}  // namespace

Ops unique_ops() {
  return {
      {.name = op_name(OpKind::kUnique),
       .outputs = 3,
       .attributes = "sorted",
       .flags = HXR_OP_DATA_SIZED,
       .infer = infer_unique,
       .run = run_unique},
  };
}

}  // namespace hexrun::base
