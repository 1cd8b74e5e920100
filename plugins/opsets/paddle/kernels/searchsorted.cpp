// The kernels of `searchsorted`, `cummax` and `cummin`, which `base` could express only at a
// quadratic cost.
#include "common/table.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

using base::less_with_nan_last;

/// One sorted list serves all the values, or else each line of them has its own.
Signature infer_insertion(const Operands& in) {
  const TensorView sorted = in.tensor("Sorted");
  const TensorView x = in.tensor("X");
  require(
      sorted.dtype == x.dtype && sorted.rank > 0 &&
          (sorted.rank == 1 || (sorted.rank == x.rank && may_match(sorted.shape().first(x.rank - 1),
                                                                   x.shape().first(x.rank - 1)))),
      "the sorted sequence must have the type of the values ", x,
      ", and rank 1 or their leading dimensions, but is ", sorted);
  return {{"Out", {HXR_I64, x.copy_shape()}}};
}

void run_insertion(const Run& run) {
  const TensorView sorted = run.tensor("Sorted");
  const TensorView x = run.tensor("X");
  const int64_t length = sorted.shape().back();
  const int64_t per_line = sorted.rank == 1 ? x.size() : x.shape().back();
  const bool right = run.flag("right");
  visit_dtype(x.dtype, [&]<class T>(T) {
    const auto values = x.elements<const T>();
    const auto lines = sorted.elements<const T>();
    auto places = base::tabulate(x.size(), [&](int64_t i) -> int64_t {
      const auto line = lines.subspan(i / per_line * length, length);
      const auto comes_before = [&](T item) {
        return right ? !less_with_nan_last(values[i], item) : less_with_nan_last(item, values[i]);
      };
      return std::ranges::partition_point(line, comes_before) - line.begin();
    });
    run.emit("Out", {HXR_I64, x.shape(), places.data()});
  });
}

Signature infer_running_best(const Operands& in) {
  require(in.tensor("X").rank > 0, "the input must have rank 1 or more, but is a scalar");
  return {{"Out", {HXR_I64, in.tensor("X").copy_shape()}}};
}

/// Gives the index of the running extreme: the latest of equal elements, or the latest NaN.
void run_running_best(const Run& run) {
  const TensorView x = run.tensor("X");
  const int64_t length = x.shape().back();
  const bool smallest = run.flag("smallest");
  visit_dtype(x.dtype, [&]<class T>(T) {
    const auto values = x.elements<const T>();
    int64_t best = 0;
    auto places = base::tabulate(x.size(), [&](int64_t i) {
      const bool is_as_good = smallest ? values[i] <= values[best] : values[i] >= values[best];
      best = i % length == 0 || is_as_good || std::isnan(values[i]) ? i : best;
      return best % length;
    });
    run.emit("Out", {HXR_I64, x.shape(), places.data()});
  });
}

}  // namespace

Ops searchsorted_kernels() {
  return {kernel<infer_insertion, run_insertion>("insertion_points", 0),
          kernel<infer_running_best, run_running_best>("running_best", 0)};
}

}  // namespace hexrun::paddle
