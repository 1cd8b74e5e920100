#include "cpu/gemm/epilogue.hpp"

#include "cpu/elementwise/program.hpp"
#include "cpu/quantization/patterns.hpp"

namespace hexrun::cpu {
namespace {

BinaryKernel add_kernel(const Kernels& kernels) {
  return find_kernel(kernels.elementwise->binary, base::OpKind::kAdd);
}

}  // namespace

// A micro-kernel adds the residual and then clamps, so it can do only the start of the epilogue.
TileEpilogue::TileEpilogue(const Kernels& kernels, const Epilogue& epilogue, Abilities kernel)
    : kernel_adds_residual_(kernel.adds && epilogue.has_residual &&
                            epilogue.inner_activation.is_identity()),
      inner_activation_(epilogue.inner_activation),
      activation_(epilogue.activation),
      quantization_(epilogue.quantization),
      quantize_(kernels.quantization->quantize) {
  if (epilogue.has_residual && !kernel_adds_residual_) {
    add_ = add_kernel(kernels);
  }
  const bool activation_is_next = inner_activation_.is_identity() && add_ == nullptr;
  UnaryFunction& next = activation_is_next ? activation_ : inner_activation_;
  if (next.clamp) {
    kernel_clamp_ = *next.clamp;
    next = {};
  }
  if (kernel.requantizes && quantization_ && Requantization::suits(*quantization_) &&
      !epilogue.has_residual && inner_activation_.is_identity() && activation_.is_identity()) {
    requantization_.emplace(*quantization_, kernel_clamp_);
    quantization_.reset();
  }
}

FusedEpilogue::FusedEpilogue(Compiler& compiler, bool takes_bias) {
  sdk::EpilogueRules rules = activation_rules(compiler.kernels());
  rules.bias = takes_bias;
  rules.inner_activation = true;
  rules.residual = [](Value /*residual*/, Value /*result*/) { return true; };
  rules.is_taken = starts_quantized_pattern;
  rules.post_op = [this](Node node, Value result) {
    if (quantization_ || !is(node, base::OpKind::kQuantize) || base::Quantize(node).x() != result) {
      return false;
    }
    quantization_ = byte_quantization_of(base::Quantize(node));
    return quantization_.has_value();
  };
  const sdk::Epilogue found = compiler.fuse(std::move(rules));
  gemm_output_ = Node(found.nodes.front()).output();
  bias_ = found.bias;
  inner_activation_ = unary_function_of(compiler.kernels(), found.inner_activation);
  residual_ = compiler.keep(found.residual);
  activation_ = unary_function_of(compiler.kernels(), found.activation);
  output_ = found.output();
}

void FusedEpilogue::plan(Planner& planner, const Order& order,
                         const std::function<void(const Epilogue&)>& plan_gemm) const {
  const Dims shape = planner.shape(gemm_output_);
  if (!residual_) {
    const View output = planner.produce(output_, order);
    plan_gemm({output, output, false, inner_activation_, activation_, quantization_});
    return;
  }
  View residual = planner.view(residual_);
  if (std::ranges::equal(residual.shape, shape)) {
    residual = planner.contiguous(residual_, order);
  }
  if (std::ranges::equal(shape, planner.shape(output_)) &&
      residual.broadcast_to(shape).is_contiguous(order.back())) {
    plan_gemm({planner.produce(output_, order), residual.broadcast_to(shape), true,
               inner_activation_, activation_, quantization_});
    return;
  }
  // The residual makes the result larger, or is broadcast along its rows, so it is a step apart.
  const View partial = planner.temporary(HXR_F32, shape, order);
  plan_gemm({partial, partial, false, inner_activation_, {}});
  ElementProgram rest;
  const std::array terms{rest.add_input(partial), rest.add_input(residual)};
  std::array last{rest.add_instruction(element_function(add_kernel(planner.kernels())), terms)};
  if (!activation_.is_identity()) {
    last = {rest.add_instruction(element_function(activation_), last)};
  }
  if (quantization_) {
    rest.add_instruction(quantize_function(planner.kernels(), *quantization_), last);
  }
  rest.plan(planner, "elementwise", output_);
  planner.detach_last_step();
}

}  // namespace hexrun::cpu
