// Matrix products. A constant matrix on the right is packed once; any other, on each run.
#include "cpu/compute/matrices.hpp"
#include "cpu/compute/words.hpp"

namespace hexrun::cpu {
namespace {

std::optional<PackedWeights> pack_if_constant(Compiler& compiler, Value right) {
  if (!right.is_constant() || right.rank() != 2) {
    compiler.operand(right);
    return std::nullopt;
  }
  const sdk::Constant weights = right.load();
  const sdk::Constant bias = take_bias(compiler, right.shape()[1]);
  WeightSource source = matrix_source(right.shape());
  source.weights = static_cast<const float*>(weights.data);
  source.bias = static_cast<const float*>(bias.data);
  std::vector<uint16_t> halves;
  return pack_for_gemm(compiler, suits_halves(compiler, source)
                                     ? in_halves(compiler.kernels(), source, halves)
                                     : source);
}

/// Adds a step that packs each matrix of `right`. The result's last two axes are opaque.
View pack_each_run(Planner& planner, const View& right) {
  const Kernels& kernels = planner.kernels();
  const size_t row = right.shape.size() - 2;
  const MatrixLayout layout{.depth = right.shape[row],
                            .depth_stride = right.strides[row],
                            .columns = right.shape[row + 1],
                            .column_stride = right.strides[row + 1]};
  Axes shape = right.shape;
  shape.back() = padded_columns(kernels, layout.columns);
  View packed = planner.temporary(shape, row_major(shape.size()));
  const sdk::LoopNest<2> matrices(stack_of(shape),
                                  {stack_of(right.strides), stack_of(packed.strides)});
  planner.step("pack", {right, packed}, [=, &kernels](const Frame& frame) {
    const int64_t panels = num_panels(kernels, layout.columns);
    sdk::parallel_for(matrices.count() * panels, [&](int64_t task, size_t) {
      const auto at = matrices.offsets(task / panels);
      pack_panel(kernels, layout, task % panels, frame[right] + at[0], frame[packed] + at[1]);
    });
  });
  planner.detach_step();
  return packed;
}

class Matmul {
 public:
  Matmul(Compiler& compiler, Node node)
      : left_(compiler.operand(node.input(0))),
        right_(node.input(1)),
        rank_(node.output().rank()),
        packed_(pack_if_constant(compiler, right_)),
        epilogue_(compiler) {}

  void operator()(Planner& planner) const {
    const Order order = row_major(left_.rank());
    View left = planner.contiguous(left_, order);
    if (packed_ && packed_->word == Word::kHalves) {
      left = add_halving_step(planner, left, order);
    }
    const std::optional<View> right =
        packed_ ? std::nullopt : std::optional(pack_each_run(planner, planner.view(right_)));
    epilogue_.plan(planner, row_major(rank_), [&](const Destination& to) {
      GemmProblem problem = matrix_problem(left, right, to);
      if (packed_) {
        problem.use(*packed_);
      }
      add_matrix_step(planner, problem);
    });
  }

 private:
  Value left_;
  Value right_;
  int64_t rank_;
  std::optional<PackedWeights> packed_;
  Epilogue epilogue_;
};

}  // namespace

OperationKinds matmul_operations() {
  return {{"matmul",
           [](Compiler& compiler, Node node) -> Operation { return Matmul(compiler, node); }}};
}

}  // namespace hexrun::cpu
