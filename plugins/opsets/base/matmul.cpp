// `matmul`: batched matrix multiplication, whose batch axes are broadcast.
//
//   C[..., m, n] = Σ over k of A[..., m, k] × B[..., k, n]
//
// The reference kernel sums floats in f64. The backends have the fast GEMMs.
#include "checks.hpp"
#include "hexrun/sdk/loop_nest.hpp"

namespace hexrun::base {
namespace {

Dims batch_of(const TensorView& matrices) { return matrices.shape().first(matrices.rank - 2); }
int64_t rows_of(const TensorView& matrices) { return matrices.dims[matrices.rank - 2]; }
int64_t columns_of(const TensorView& matrices) { return matrices.dims[matrices.rank - 1]; }

void run_matmul(Node node, Call call) {
  const MatMul op(node);
  const TensorView out = call.output();
  const int64_t rows = rows_of(out);
  const int64_t columns = columns_of(out);
  const int64_t k_size = columns_of(call.input(op.a()));
  const Dims batch = batch_of(out);
  const sdk::LoopNest<2> matrices(
      batch, {sdk::broadcast_strides(batch_of(call.input(op.a())), batch.size()),
              sdk::broadcast_strides(batch_of(call.input(op.b())), batch.size())});
  dispatch<Kind::kNumber>(out.dtype, [&]<class T>(T) {
    using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
    const T* left = call.input(op.a()).elements<const T>().data();
    const T* right = call.input(op.b()).elements<const T>().data();
    std::vector<Table<Sum>> sums_by_worker(sdk::host->num_workers());
    sdk::parallel_for(columns > 0 ? matrices.count() * rows : 0, [&](int64_t row, size_t worker) {
      const auto matrix = matrices.offsets(row / rows);
      const T* a = left + (matrix[0] * rows + row % rows) * k_size;
      const T* b = right + matrix[1] * k_size * columns;
      Table<Sum>& sums = sums_by_worker[worker];
      sums.assign(columns, 0);
      Pacer pacer;
      for (int64_t k = 0; k < k_size; ++k) {
        pacer.for_each(columns, [&](int64_t column) {
          sums[column] += static_cast<Sum>(a[k]) * static_cast<Sum>(b[k * columns + column]);
        });
      }
      std::ranges::copy(sums, static_cast<T*>(out.data) + row * columns);
    });
  });
}

}  // namespace

Type matmul_type(const TensorView& a, const TensorView& b) {
  require_kind(a, Kind::kNumber);
  require_same_dtype(a, b);
  require(a.rank >= 2 && b.rank >= 2 && may_equal(columns_of(a), rows_of(b)), "cannot multiply ",
          a.shape(), " by ", b.shape(), ": matmul needs [..., M, K] and [..., K, N]");
  Shape shape = broadcast(batch_of(a), batch_of(b));
  shape.insert(shape.end(), {rows_of(a), columns_of(b)});
  return {a.dtype, shape};
}

Types infer_matmul(Node node, Inputs inputs) {
  const auto [a, b] = real_operands(MatMul(node), inputs);
  return {matmul_type(a, b)};
}

Cost matmul_cost(Node node, Inputs inputs, const TensorView& output) {
  const MatMul op(node);
  return {static_cast<uint64_t>(output.size()) * columns_of(inputs[op.a()]), "Matmul"};
}

Ops matmul_ops() {
  return {{.name = op_name(OpKind::kMatMul),
           .inputs = 2,
           .flags = HXR_OP_HAS_MACS,
           .infer = infer_matmul,
           .cost = matmul_cost,
           .run = run_matmul}};
}

}  // namespace hexrun::base
