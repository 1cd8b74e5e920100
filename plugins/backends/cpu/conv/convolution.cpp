// The operators `conv` and `quantized_conv`: dense, grouped and depthwise convolutions.
#include "cpu/conv/filter.hpp"
#include "cpu/gemm/quantized_weights.hpp"
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

/// Winograd's convolution is in fp32, so it must beat the direct one in fp16 where that is allowed.
Filter pack_float_filter(Compiler& compiler, const base::Conv& conv) {
  const sdk::Constant weights = conv.weights().load();
  const sdk::Constant bias = load_if_present(conv.bias());
  WeightSource source = filter_source(weights.shape(), conv.groups());
  source.weights = floats_of(weights);
  source.bias = floats_of(bias);

  const GemmKernel& f32 = compiler.kernels().gemm->f32();
  const GemmKernel& direct = float_kernel_for(compiler.machine(), source);
  const WinogradKernel* winograd =
      winograd_for(compiler.machine(), source, conv.window(), conv.output(), f32, direct);
  if (winograd != nullptr || &direct == &f32) {
    return {compiler, f32, source, winograd};
  }
  return {source, pack_float_weights(compiler, direct, source)};
}

/// Winograd's convolution is in int16, so it must beat the direct one in int8 where there is that.
Filter pack_quantized_filter(Compiler& compiler, const base::Conv& conv) {
  const WeightSource layout = filter_source(conv.weights().shape(), conv.groups());
  const QuantizedWeights weights(conv, layout, conv.bias());

  const GemmKernel& int16 = compiler.kernels().gemm->int16();
  const GemmKernel& direct = weights.fastest_kernel(*compiler.kernels().gemm);
  const WinogradKernel* winograd =
      winograd_for(compiler.machine(), layout, conv.window(), conv.output(), int16, direct);
  if (winograd != nullptr || &direct == &int16) {
    const ConvertedWeights<int16_t> wide = weights.to_int16(int16);
    const bool is_exact = winograd != nullptr && is_exact_in_int16(wide.elements(), wide.outputs());
    if (is_exact || &direct == &int16) {
      return {compiler, int16, wide.source(), is_exact ? winograd : nullptr};
    }
  }
  return {layout, weights.pack(compiler, direct)};
}

Operation compile_convolution(Compiler& compiler, Node node) {
  const base::Conv conv(node);
  for (const Value operand : {conv.x(), conv.x_scale(), conv.x_zero()}) {
    compiler.keep(operand);
  }
  const auto pack = conv.is_quantized() ? pack_quantized_filter : pack_float_filter;
  return [conv, filter = pack(compiler, conv), fused = FusedEpilogue(compiler)](Planner& planner) {
    const Order order = channels_last(conv.x().rank());
    GemmProblem problem{.window = conv.window(planner.integers(conv.pads()))};
    if (conv.is_quantized()) {
      problem.input_quantization.emplace(planner, conv.x_scale(), conv.x_zero());
    }
    problem.input = as_image(
        gemm_input(planner, filter.gemm_kernel(), conv.x(), order, problem.input_quantization));
    fused.plan(planner, order, [&](const Epilogue& epilogue) {
      problem.epilogue = epilogue.with_views(as_image);
      filter.add_step(planner, problem);
    });
  };
}

void check_quantized_convolution(Node node) {
  const base::Conv conv(node);
  QuantizedWeights::check(conv, filter_source(conv.weights().shape(), conv.groups()));
  check_filter(node);
}

}  // namespace

OperatorRows convolution_operators() {
  return {
      {OpKind::kConv, compile_convolution, check_filter},
      {OpKind::kQuantizedConv, compile_convolution, check_quantized_convolution},
  };
}

}  // namespace hexrun::cpu
