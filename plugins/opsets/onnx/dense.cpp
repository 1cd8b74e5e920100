// Matrix products, and batch normalisation.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// As in NumPy, a vector is a row on the left and a column on the right, and loses that axis again.
Value matmul(Builder builder, Value a, Value b) {
  const Value left = a.rank() == 1 ? builder.op("unsqueeze", {a}, {{"axes", 0}}) : a;
  const Value right = b.rank() == 1 ? builder.op("unsqueeze", {b}, {{"axes", 1}}) : b;
  const Value product = builder.op("matmul", {left, right});
  Shape added;
  if (a.rank() == 1) {
    added.push_back(product.rank() - 2);
  }
  if (b.rank() == 1) {
    added.push_back(product.rank() - 1);
  }
  return added.empty() ? product : builder.op("squeeze", {product}, {{"axes", added}});
}

Values lower_matmul(Node node, Builder builder) {
  return {matmul(builder, node.input(0), node.input(1))};
}

Value transposed_if(bool wanted, Builder builder, Value x) {
  if (!wanted || x.rank() < 2) {
    return x;
  }
  Shape axes = range_of_axes(0, x.rank());
  std::swap(axes[x.rank() - 2], axes[x.rank() - 1]);
  return builder.op("transpose", {x}, {{"axes", axes}});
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
  require(c.rank() <= product.rank(), "it cannot add ", c.shape(), " to ", product.shape());
  return {builder.op("add", {product, scaled(builder, c, node.real("beta", 1))})};
}

Values lower_batch_norm(Node node, Builder builder) {
  supported_if(!node.flag("training_mode"), "training_mode is not implemented");
  supported_if(node.flag("spatial", true), "spatial=0 is not implemented");
  const Value x = node.input(0);
  const auto statistic = [&](size_t index) {
    require(node.input(index).rank() == 1, "its input ", index, " is not a list");
    return cast(builder, node.input(index), x.dtype());
  };
  const auto per_channel = [&](Value list) {
    return builder.op("unsqueeze", {list}, {{"axes", range_of_axes(1, x.rank() - 1)}});
  };
  const Value epsilon = builder.scalar(node.real("epsilon", 1e-5F), x.dtype());
  const Value deviation = builder.op("sqrt", {builder.op("add", {statistic(4), epsilon})});
  const Value scale = builder.op("div", {statistic(1), deviation});
  const Value shift = builder.op("sub", {statistic(2), builder.op("mul", {statistic(3), scale})});
  return {builder.op("add", {builder.op("mul", {x, per_channel(scale)}), per_channel(shift)})};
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
