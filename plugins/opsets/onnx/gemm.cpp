// MatMul and Gemm.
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
  supported_if(is_float(x.dtype()),
               "alpha and beta other than 1 are implemented only for floats, but the operand is ",
               x.type());
  return builder.op("mul", {x, builder.scalar(factor, x.dtype())});
}

Term gemm_product(Node node, Builder builder, Value a, Value b) {
  require(b.rank() == 2 && (a.rank() == 2 || node.version() >= 29), "cannot multiply ", a.shape(),
          " by ", b.shape(), ": Gemm needs two matrices");
  const Value product = matmul(builder, transposed_if(node.flag("transA"), builder, a),
                               transposed_if(node.flag("transB"), builder, b));
  return {builder, scaled(builder, product, node.real("alpha", 1))};
}

Values lower_gemm(Node node, Builder builder) {
  const Term product = gemm_product(node, builder, node.input(0), node.input(1));
  const Value c = node.input(2);
  if (!c || node.real("beta", 1) == 0) {
    return {product};
  }
  require_broadcasts_to(c.shape(), product.shape());
  return {product + scaled(builder, c, node.real("beta", 1))};
}

}  // namespace

Ops gemm_ops() {
  return {
      {.name = "MatMul", .inputs = 2, .lower = lower_matmul},
      {.name = "Gemm",
       .since = 7,
       .inputs = {2, 3},
       .attributes = "alpha beta transA transB",
       .lower = lower_gemm},
  };
}

}  // namespace hexrun::onnx
