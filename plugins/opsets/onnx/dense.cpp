// Matrix products, and batch normalisation.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using base::matmul;
using base::transposed_if;

Values lower_matmul(Node node, Builder builder) {
  return {matmul(builder, node.input(0), node.input(1))};
}

Value scaled(Builder builder, Value x, double factor) {
  if (factor == 1) {
    return x;
  }
  supported_if(is_float(x.dtype()), "alpha and beta are implemented for floats only");
  return builder.op("mul", {x, builder.scalar(factor, x.dtype())});
}

Values lower_gemm(Node node, Builder builder) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  require(b.rank() == 2 && (a.rank() == 2 || node.version() >= 29), "it cannot multiply ",
          a.shape(), " by ", b.shape());
  const Value product = scaled(builder,
                               matmul(builder, transposed_if(node.flag("transA"), builder, a),
                                      transposed_if(node.flag("transB"), builder, b)),
                               node.real("alpha", 1));
  const Value c = node.input(2);
  if (!c || node.real("beta", 1) == 0) {
    return {product};
  }
  const auto spreads = [](int64_t from, int64_t to) {
    return from == 1 || from == to || !is_known(from) || !is_known(to);
  };
  require(c.rank() <= product.rank() &&
              std::ranges::equal(c.shape(), product.shape().last(c.rank()), spreads),
          "it cannot add ", c.shape(), " to ", product.shape());
  return {builder.op("add", {product, scaled(builder, c, node.real("beta", 1))})};
}

Values lower_batch_norm(Node node, Builder builder) {
  supported_if(!node.flag("training_mode"), "training_mode is not implemented");
  supported_if(node.flag("spatial", true), "spatial=0 is not implemented");
  return {base::batch_norm(
      builder, node.input(0), 1,
      {node.input(1), node.input(2), node.input(3), node.input(4), node.real("epsilon", 1e-5F)})};
}

}  // namespace

Ops dense_ops() {
  return {
      {.name = "MatMul", .inputs = 2, .lower = lower_matmul},
      {.name = "Gemm",
       .since = 7,
       .inputs = {2, 3},
       .attributes = "alpha beta transA transB",
       .lower = lower_gemm},
      {.name = "BatchNormalization",
       .since = 7,
       .inputs = 5,
       .outputs = {1, 5},
       .attributes = "epsilon momentum spatial training_mode",
       .lower = lower_batch_norm},
  };
}

}  // namespace hexrun::onnx
