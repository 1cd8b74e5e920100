// Linear algebra that `base` cannot express: solving, determinants and the Cholesky factor, on
// batches of square f64 matrices.
#include <numeric>

#include "common/elimination.hpp"
#include "common/table.hpp"
#include "kernels/kernel.hpp"

namespace hexrun::paddle {
namespace {

/// Returns the batch shape of the square matrices in "A".
Shape stack_of(const Operands& in) {
  const TensorView a = in.expect("A", HXR_F64, in.tensor("A").copy_shape());
  require(a.rank >= 2 && may_equal(a.dims[a.rank - 2], a.dims[a.rank - 1]),
          "the operator needs square matrices, but the input is ", a.shape());
  return {a.dims, a.dims + a.rank - 2};
}

using Doubles = base::Table<double>;

Doubles copy_of(const TensorView& tensor) {
  const auto elements = tensor.elements<const double>();
  return base::tabulate(tensor.size(), [&](int64_t i) { return elements[i]; });
}

void emit(const Run& run, Dims shape, const Doubles& results) {
  run.emit("Out", {HXR_F64, shape, results.data()});
}

/// Calls `visit(matrix, size, index)` with a copy of each. Returns the copies.
template <class Visit>
Doubles for_each_matrix(const Run& run, const Visit& visit) {
  Doubles all = copy_of(run.tensor("A"));
  const size_t size = run.tensor("A").shape().back();
  const size_t count = size > 0 ? all.size() / size / size : 0;
  for (size_t index = 0; index < count; ++index) {
    visit(std::span(all).subspan(index * size * size, size * size), size, index);
  }
  return all;
}

Signature infer_solution(const Operands& in) {
  Shape shape = stack_of(in);
  shape.insert(shape.end(), {in.tensor("A").shape().back(), kAny});
  return {{"Out", in.expect("B", HXR_F64, shape)}};
}

void run_solution(const Run& run) {
  Doubles sides = copy_of(run.tensor("B"));
  const size_t columns = run.tensor("B").shape().back();
  for_each_matrix(run, [&](std::span<double> matrix, size_t size, size_t index) {
    double* side = sides.data() + index * size * columns;
    Doubles both;
    for (size_t row = 0; row < size; ++row) {
      both.insert(both.end(), &matrix[row * size], &matrix[row * size] + size);
      both.insert(both.end(), side + row * columns, side + (row + 1) * columns);
    }
    require(base::gauss_jordan(both, size).has_value(), "matrix ", index,
            " of the batch is singular, so the system has no unique solution");
    for (size_t row = 0; row < size; ++row) {
      std::copy_n(both.data() + row * (size + columns) + size, columns, side + row * columns);
    }
  });
  emit(run, run.tensor("B").shape(), sides);
}

Signature infer_determinants(const Operands& in) { return {{"Out", {HXR_F64, stack_of(in)}}}; }

void run_determinants(const Run& run) {
  Doubles results(count_elements(stack_of(run)), 1);
  for_each_matrix(run, [&](std::span<double> matrix, size_t size, size_t index) {
    results[index] = base::gauss_jordan(matrix, size).value_or(0);
  });
  emit(run, stack_of(run), results);
}

Signature infer_log_determinants(const Operands& in) {
  Shape shape = stack_of(in);
  shape.insert(shape.begin(), 2);
  return {{"Out", {HXR_F64, shape}}};
}

/// The determinant itself may overflow f64, so this sums logarithms. Modified Gram-Schmidt makes
/// the rows orthonormal: log |det| is the sum of the logarithms of the lengths that it divides out,
/// and the sign is that of the determinant that is left.
void run_log_determinants(const Run& run) {
  const size_t count = count_elements(stack_of(run));
  Doubles results(count, 1);
  results.resize(2 * count);
  for_each_matrix(run, [&](std::span<double> matrix, size_t size, size_t index) {
    Doubles copy(matrix.begin(), matrix.end());
    if (!base::gauss_jordan(copy, size)) {
      results[index] = 0;
      results[count + index] = -HUGE_VAL;
      return;
    }
    for (double* row = matrix.data(); row != matrix.data() + matrix.size(); row += size) {
      sdk::stop_if_cancelled();
      for (const double* earlier = matrix.data(); earlier != row; earlier += size) {
        const double share = std::inner_product(row, row + size, earlier, 0.0);
        std::transform(row, row + size, earlier, row,
                       [&](double x, double y) { return x - share * y; });
      }
      const double length = std::sqrt(std::inner_product(row, row + size, row, 0.0));
      std::for_each(row, row + size, [&](double& x) { x /= length; });
      results[count + index] += std::log(length);
    }
    results[index] = base::gauss_jordan(matrix, size).value_or(0) < 0 ? -1 : 1;
  });
  emit(run, infer_log_determinants(run).at("Out").shape, results);
}

Signature infer_cholesky(const Operands& in) {
  stack_of(in);
  return {{"Out", in.tensor("A")}};
}

/// The Cholesky-Banachiewicz algorithm, which finds the lower triangle L of A = L Lᵀ a row at a
/// time:
///
///   L[i][j] = (A[i][j] - Σ over k < j of L[i][k] L[j][k]) / L[j][j],  and the square root for i =
///   j
void run_cholesky(const Run& run) {
  const auto factorise = [](std::span<double> matrix, size_t size, size_t index) {
    for (size_t i = 0; i < size; ++i) {
      sdk::stop_if_cancelled();
      double* row = &matrix[i * size];
      for (size_t j = 0; j <= i; ++j) {
        const double rest = row[j] - std::inner_product(row, row + j, &matrix[j * size], 0.0);
        require(j < i || rest > 0, "matrix ", index, " of the batch is not positive definite");
        row[j] = j < i ? rest / matrix[j * size + j] : std::sqrt(rest);
      }
      std::fill(row + i + 1, row + size, 0);
    }
  };
  emit(run, run.tensor("A").shape(), for_each_matrix(run, factorise));
}

}  // namespace

Ops linear_algebra_kernels() {
  return {
      kernel<infer_solution, run_solution>("linear_solution", 0),
      kernel<infer_determinants, run_determinants>("determinants", 0),
      kernel<infer_log_determinants, run_log_determinants>("log_determinants", 0),
      kernel<infer_cholesky, run_cholesky>("cholesky_factor", 0),
  };
}

}  // namespace hexrun::paddle
