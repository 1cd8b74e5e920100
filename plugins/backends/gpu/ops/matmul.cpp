// Batched matmul, as GEMMs with a 1x1 window. Attention reaches this file as its lowering: two
// matmuls and a softmax, with the scale and the mask as post-ops.
#include "gpu/ops/gemm.hpp"
#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

/// Returns the operand with the batch axes of `result_shape`, and its own last two axes.
View broadcast_batch(const View& matrices, Axes result_shape) {
  std::copy_n(matrices.shape.end() - 2, 2, result_shape.end() - 2);
  return matrices.broadcast_to(result_shape);
}

Window pointwise_window(int64_t input_size) {
  return {.taps = 1, .stride = 1, .input_size = static_cast<int>(input_size)};
}

void plan_matmul(Planner& planner, const FusedOp& fused) {
  const base::MatMul matmul(fused.head);
  const size_t rank = fused.result.rank();
  ShaderArgs args = result_args(planner, fused, sdk::row_major(rank));
  args.input(SLOT_A) = broadcast_batch(planner.view(matmul.a()), args.result().shape);
  args.input(SLOT_B) = broadcast_batch(planner.view(matmul.b()), args.result().shape);

  // If one B serves the whole batch, the batch axes become more rows of M. Otherwise they count
  // independent GEMMs.
  const Dims b_batch_strides = Dims(args.input(SLOT_B)->strides).first(rank - 2);
  const bool is_b_shared = std::ranges::all_of(b_batch_strides, std::logical_not());
  const std::vector<Axis> batch_axes =
      is_b_shared ? std::vector{kY, kBatch, kGroup} : std::vector{kGroup, kOuter};
  coalesce_axes(args, {{rank - 2, kX}, {rank - 1, kChannel}}, batch_axes, [&](ShaderArgs& gemm) {
    // The shader wants the K of B along `batch`, and the taps along y and x.
    gemm.input(SLOT_B) =
        rearranged(*gemm.input(SLOT_B), {kOuter, kGroup, kX, kNew, kNew, kChannel});
    gemm.params.window_y = pointwise_window(gemm.result().shape[kY]);
    gemm.params.window_x = pointwise_window(gemm.result().shape[kX]);
    dispatch_gemm(planner, gemm);
  });
}

Order matmul_weights_order(Node node) { return sdk::row_major(base::MatMul(node).b().rank()); }

}  // namespace

Operators matmul_operators() {
  return {{.kind = OpKind::kMatMul,
           .check = check_f32,
           .plan = plan_matmul,
           .shaders = gemm_shaders(),
           .weights_order = matmul_weights_order}};
}

}  // namespace hexrun::gpu
