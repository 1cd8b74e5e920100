#include "cpu/compute/epilogue.hpp"

#include "cpu/compute/pointwise.hpp"

namespace hexrun::cpu {

// A micro-kernel adds the residual and then clamps, so it can do only the epilogue's start.
Finish::Finish(Unary first, bool has_residual, Unary second, bool kernel_adds)
    : kernel_adds_(kernel_adds && has_residual && first.kind == Unary::kIdentity),
      first_(first),
      adds_(has_residual && !kernel_adds_),
      second_(second) {
  Unary& next = first.kind == Unary::kIdentity && !adds_ ? second_ : first_;
  if (next.kind == Unary::kClamp) {
    bounds_ = {next.alpha, next.beta};
    next = {};
  }
}

namespace {

/// If `node` quantises by constants, and its only reader dequantises by the same: both as one.
std::optional<Unary> round_trip(Node node) {
  const Node back = node.is("quantize") ? node.output().only_user() : Node();
  if (!back.is("dequantize") || back.input(0) != node.output()) {
    return std::nullopt;
  }
  const std::optional<double> scale = node.input(1).scalar();
  const std::optional<double> zero = node.input(2).scalar();
  if (!scale || !zero || scale != back.input(1).scalar() || zero != back.input(2).scalar()) {
    return std::nullopt;
  }
  const double least = node.output().dtype() == HXR_I8 ? INT8_MIN : 0;
  return Unary{Unary::kSnap, static_cast<float>(*scale), static_cast<float>(least - *zero)};
}

}  // namespace

Unary take_activation(Compiler& compiler) {
  if (const std::optional<Unary> snap = round_trip(compiler.next())) {
    compiler.take(compiler.next());
    compiler.take(compiler.next());
    return *snap;
  }
  const std::optional<Unary> function = unary_of(compiler.next());
  if (function) {
    compiler.take(compiler.next());
  }
  return function.value_or(Unary());
}

Epilogue::Epilogue(Compiler& compiler)
    : product_(compiler.result()), first_(take_activation(compiler)) {
  residual_ = compiler.operand(compiler.next_operand("add"));
  if (residual_) {
    compiler.take(compiler.next());
  }
  second_ = take_activation(compiler);
  output_ = compiler.result();
}

void Epilogue::plan(Planner& planner, const Order& order,
                    const std::function<void(const Destination&)>& plan_product) const {
  const Dims shape = planner.shape(product_);
  if (!residual_) {
    const View output = planner.produce(output_, order);
    plan_product({output, output, false, first_, second_});
    return;
  }
  View residual = planner.view(residual_);
  if (std::ranges::equal(residual.shape, shape)) {
    residual = planner.contiguous(residual_, order);
  }
  if (std::ranges::equal(shape, planner.shape(output_)) &&
      residual.broadcast_to(shape).is_contiguous(order.back())) {
    plan_product(
        {planner.produce(output_, order), residual.broadcast_to(shape), true, first_, second_});
    return;
  }
  // The residual makes the result larger, or repeats along its rows.
  const View product = planner.temporary(shape, order);
  plan_product({product, product, false, first_, {}});
  plan_binary(planner, {Binary::kAdd, product, residual, second_, output_});
  planner.detach_step();
}

}  // namespace hexrun::cpu
