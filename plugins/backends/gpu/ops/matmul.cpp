// The matrix product. Attention reaches it as its lowering, with the scale and the mask as a chain.
#include "gpu/ops/gemm.hpp"
#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

/// With the result's stack, and its own two last axes.
View stacked(const View& matrices, Axes shape) {
  std::copy_n(matrices.shape.end() - 2, 2, shape.end() - 2);
  return matrices.broadcast_to(shape);
}

/// Where one right matrix serves the whole stack, the stack is only more rows.
void plan_matmul(Planner& planner, const Unit& unit) {
  const size_t rank = unit.result.rank();
  Work work = planner.begin(unit, sdk::row_major(rank));
  work.input(SLOT_A) = stacked(planner.view(unit.head.input(0)), work.result().shape);
  work.input(SLOT_B) = stacked(planner.view(unit.head.input(1)), work.result().shape);
  const bool is_shared =
      std::ranges::all_of(Dims(work.input(SLOT_B)->strides).first(rank - 2), std::logical_not());
  const std::vector<Axis> free =
      is_shared ? std::vector{kY, kImage, kGroup} : std::vector{kGroup, kOuter};
  fold(work, {{rank - 2, kX}, {rank - 1, kChannel}}, free, [&](Work& one) {
    one.input(SLOT_B) = arranged(*one.input(SLOT_B), {kOuter, kGroup, kX, kNew, kNew, kChannel});
    one.task.along_y = no_slide(one.result().shape[kY]);
    one.task.along_x = no_slide(one.result().shape[kX]);
    launch_product(planner, one);
  });
}

}  // namespace

Operators matmul_operators() {
  return {{.name = "matmul",
           .check = check_f32,
           .plan = plan_matmul,
           .kernels = product_kernels(),
           .weights_order = [](Node node) { return sdk::row_major(node.input(1).rank()); }}};
}

}  // namespace hexrun::gpu
