// Matrix products. A constant matrix on the right is packed once; any other, on each run.
#include "cpu/compute/gemm_pass.hpp"
#include "cpu/compute/packing.hpp"

namespace hexrun::cpu {
namespace {

/// The stack's axes, which are all but the last two.
Axes stack_of(const Axes& list) { return Dims(list).first(list.size() - 2); }

/// The first matrix of a stack, as an image of one row whose channels are its columns.
View first_matrix(const View& stack) {
  const size_t row = stack.shape.size() - 2;
  return {stack.buffer,
          stack.offset,
          {1, stack.shape[row + 1], 1, stack.shape[row]},
          {0, 1, 0, stack.strides[row]}};
}

/// One matrix with the rows of all, if they are evenly spaced.
std::optional<View> all_rows(const View& stack) {
  const Dims leading = Dims(stack.shape).first(stack.shape.size() - 1);
  return stack.reshaped(Axes{count_elements(leading), stack.shape.back()});
}

/// Takes a sum with one constant for each column.
sdk::Constant take_bias(Compiler& compiler, int64_t columns) {
  const Value term = compiler.next_operand("add");
  if (!term || !term.is_constant() || term.rank() != 1 || term.shape()[0] != columns) {
    return {};
  }
  compiler.take(compiler.next());
  return term.load();
}

std::optional<PackedWeights> pack_if_constant(Compiler& compiler, Value right) {
  if (!right.is_constant() || right.rank() != 2) {
    compiler.operand(right);
    return std::nullopt;
  }
  const int64_t columns = right.shape()[1];
  const sdk::Constant weights = right.load();
  const sdk::Constant bias = take_bias(compiler, columns);
  return pack_for_gemm(compiler.kernels(), {static_cast<const float*>(weights.data),
                                            static_cast<const float*>(bias.data),
                                            {.depth = right.shape()[0],
                                             .depth_stride = columns,
                                             .columns = columns,
                                             .column_stride = 1}});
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
  planner.side_step("pack", {right, packed}, [=, &kernels](const Frame& frame) {
    const int64_t panels = num_panels(kernels, layout.columns);
    sdk::parallel_for(matrices.count() * panels, [&](int64_t task, size_t) {
      const auto at = matrices.offsets(task / panels);
      pack_panel(kernels, layout, task % panels, frame[right] + at[0], frame[packed] + at[1]);
    });
  });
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
    const View left = planner.contiguous(left_, row_major(left_.rank()));
    const std::optional<View> right =
        packed_ ? std::nullopt : std::optional(pack_each_run(planner, planner.view(right_)));
    epilogue_.plan(planner, row_major(rank_), [&](const Destination& to) {
      GemmProblem problem = problem_of(left, right, to);
      const auto zeros = std::make_shared<std::vector<float>>(right ? right->shape.back() : 0);
      problem.weights = packed_ ? packed_->weights.get() : nullptr;
      problem.bias = packed_ ? packed_->bias.data() : zeros->data();
      planner.step("gemm", {left, right.value_or(left), to.output, to.residual},
                   [zeros, pass = plan_gemm_pass(planner.kernels(), problem)](const Frame& frame) {
                     pass(frame);
                   });
    });
  }

 private:
  static GemmProblem problem_of(View left, const std::optional<View>& right, Destination to) {
    // With one matrix on the right, the stack on the left is best run as one tall matrix.
    const auto input = all_rows(left);
    const auto output = all_rows(to.output);
    const auto residual = all_rows(to.residual);
    if ((!right || right->shape.size() == 2) && input && output && residual) {
      left = *input;
      to.output = *output;
      to.residual = *residual;
    }
    const Axes stack = stack_of(to.output.shape);
    const auto steps = [&](const View& view) {
      return sdk::broadcast_strides(stack_of(view.shape), stack_of(view.strides), stack.size());
    };
    const Axes still(stack.size());
    return {.input = first_matrix(left),
            .destination = to.map(first_matrix),
            .groups = {stack,
                       {steps(left), right ? steps(*right) : still, still, steps(to.output),
                        steps(to.residual)}},
            .computed_weights = right};
  }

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
