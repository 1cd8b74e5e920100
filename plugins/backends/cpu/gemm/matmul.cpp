// The operators `matmul` and `quantized_matmul`, with any batch axes. A constant matrix on the
// right is packed once, at load. Any other is packed on each run.
#include "cpu/gemm/matmul.hpp"

#include "cpu/gemm/fast_gemm.hpp"
#include "cpu/gemm/quantized_weights.hpp"
#include "cpu/plan/archive.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// The entries for the batch axes, which are all but the last two.
Axes batch_of(const Axes& list) { return Dims(list).first(list.size() - 2); }

/// The first matrix of a batch, as an image of one row whose channels are the matrix's columns.
View first_matrix(const View& batch) {
  const size_t row = batch.shape.size() - 2;
  return {batch.buffer,
          batch.offset,
          {1, batch.shape[row + 1], 1, batch.shape[row]},
          {0, 1, 0, batch.strides[row]}};
}

/// Returns one matrix with the rows of the whole batch, if they are evenly spaced.
std::optional<View> as_one_matrix(const View& batch) {
  const Dims leading = Dims(batch.shape).first(batch.shape.size() - 1);
  return batch.reshaped(Axes{count_elements(leading), batch.shape.back()});
}

/// `packed_b` holds matrices that an earlier step packed. Without it, the caller sets the weights.
GemmProblem batched_problem(View a, const std::optional<View>& packed_b, Epilogue epilogue) {
  // With one matrix on the right, the batch on the left is best run as one tall matrix.
  const auto input = as_one_matrix(a);
  const auto output = as_one_matrix(epilogue.output);
  const auto residual = as_one_matrix(epilogue.residual);
  if ((!packed_b || packed_b->shape.size() == 2) && input && output && residual) {
    a = *input;
    epilogue.output = *output;
    epilogue.residual = *residual;
  }
  const Axes batch = batch_of(epilogue.output.shape);
  const auto strides = [&](const View& view) {
    return sdk::broadcast_strides(batch_of(view.shape), batch_of(view.strides), batch.size());
  };
  const Axes shared(batch.size());
  return {.input = first_matrix(a),
          .epilogue = epilogue.with_views(first_matrix),
          .groups = {batch,
                     {strides(a), packed_b ? strides(*packed_b) : shared, shared,
                      strides(epilogue.output), strides(epilogue.residual)}},
          .computed_weights = packed_b};
}

/// Adds a step that packs each matrix of `b`. The last two axes of the result hold the panels.
View add_packing_step(Planner& planner, const GemmKernel& kernel, const View& b) {
  const size_t row = b.shape.size() - 2;
  const MatrixLayout layout{.k = b.shape[row],
                            .k_stride = b.strides[row],
                            .n = b.shape[row + 1],
                            .n_stride = b.strides[row + 1]};
  Axes shape = b.shape;
  shape[row] = packed_k(kernel, layout);
  shape[row + 1] = packed_n(kernel, layout.n);
  View packed = planner.temporary(kernel.weight_type, shape, row_major(shape.size()));
  const sdk::LoopNest<2> matrices(batch_of(shape), {batch_of(b.strides), batch_of(packed.strides)});
  planner.add_step("pack", {b, packed}, [=, &kernel](const Frame& frame) {
    const int64_t panels = num_panels(kernel, layout.n);
    sdk::parallel_for(matrices.count() * panels, [&](int64_t task, size_t) {
      const auto [from, to] = matrices.offsets(task / panels);
      pack_panel(kernel, layout, task % panels, frame.pointer(b) + from,
                 frame.pointer(packed) + to);
    });
  });
  planner.detach_last_step();
  return packed;
}

class MatMulOperation {
 public:
  MatMulOperation(Compiler& compiler, Node node)
      : node_(node), epilogue_(compiler, /*takes_bias=*/packs_at_load()) {
    for (const Value operand : {node_.a(), node_.x_scale(), node_.x_zero()}) {
      compiler.keep(operand);
    }
    if (const ArchivedWeights* archived = compiler.find_archived(node)) {
      weights_ = *archived->packed;
    } else if (packs_at_load()) {
      weights_ = pack(compiler);
      compiler.archive(node, {std::make_shared<PackedWeights>(*weights_)});
    } else {
      compiler.keep(node_.b());
    }
  }

  void operator()(Planner& planner) const {
    const GemmKernel& kernel = weights_ ? *weights_->kernel : planner.kernels().gemm->f32();
    std::optional<QuantizationParameters> quantization;
    if (node_.is_quantized()) {
      quantization.emplace(planner, node_.x_scale(), node_.x_zero());
    }
    const Order order = row_major(node_.a().rank());
    const View a =
        converted_input(planner, kernel, planner.contiguous(node_.a(), order), order, quantization);
    std::optional<View> packed_b;
    if (!weights_) {
      packed_b = add_packing_step(planner, kernel, planner.view(node_.b()));
    }
    epilogue_.plan(planner, row_major(node_.output().rank()), [&](const Epilogue& epilogue) {
      GemmProblem problem = batched_problem(a, packed_b, epilogue);
      problem.kernel = &kernel;
      problem.constant_weights = weights_ ? &*weights_ : nullptr;
      problem.input_quantization = quantization;
      std::vector<View> touched = problem.epilogue.images(problem.input);
      std::ranges::copy(problem.other_operands(), std::back_inserter(touched));
      const GemmPlan gemm =
          fastest_gemm(planner, std::make_shared<const BlockedGemm>(planner, problem));
      planner.add_step(gemm.profile_name, touched,
                       [work = gemm.work](const Frame& frame) { work->run(frame); });
    });
  }

 private:
  bool packs_at_load() const {
    return node_.is_quantized() || (node_.b().is_constant() && node_.b().rank() == 2);
  }

  PackedWeights pack(Compiler& compiler) const {
    WeightSource source = matrix_source(node_.b().shape());
    if (node_.is_quantized()) {
      const QuantizedWeights quantized(node_, source, epilogue_.bias());
      return quantized.pack(
          compiler, quantized.fastest_kernel(*compiler.kernels().gemm, compiler.is_decoder()));
    }
    const sdk::Constant weights = node_.b().load();
    const sdk::Constant bias = load_if_present(epilogue_.bias());
    source.weights = floats_of(weights);
    source.bias = floats_of(bias);
    return pack_float_weights(compiler, float_kernel_for(compiler.machine(), source), source);
  }

  base::MatMul node_;
  FusedEpilogue epilogue_;
  std::optional<PackedWeights> weights_;
};

void check_quantized_matmul(Node node) {
  const base::MatMul matmul(node);
  QuantizedWeights::check(matmul, matrix_source(matmul.b().shape()));
}

}  // namespace

Operation compile_matmul(Compiler& compiler, Node node) { return MatMulOperation(compiler, node); }

OperatorRows matmul_operators() {
  return {
      {OpKind::kQuantizedMatMul, compile_matmul, check_quantized_matmul},
  };
}

}  // namespace hexrun::cpu
