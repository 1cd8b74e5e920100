// Det, by Gauss-Jordan elimination. `base` cannot express it, so it has a kernel here.
#include "common/elimination.hpp"
#include "common/table.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using sdk::Call;
using sdk::Inputs;
using sdk::Types;

Types infer_determinant(Node /*node*/, Inputs inputs) {
  const Dims shape = inputs[0].shape();
  require(shape.size() >= 2 && may_match(shape.last(2).first(1), shape.last(1)),
          "the operator needs square matrices, but the input is ", shape);
  return {{HXR_F64, {shape.begin(), shape.end() - 2}}};
}

void run_determinant(Node /*node*/, Call call) {
  const int64_t size = call.input(0).shape().back();
  const double* next = call.input(0).elements<const double>().data();
  base::Table<double> matrix = base::filled<double>(call.output().size() > 0 ? size * size : 0);
  for (double& determinant : call.output().elements<double>()) {
    base::Pacer().copy(next, matrix.size() * sizeof(double), matrix.data());
    determinant = base::gauss_jordan(matrix, size).value_or(0);
    next += matrix.size();
  }
}

Values lower_determinant(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  return {
      cast(builder, builder.node({"determinant", {x.as(HXR_F64)}, {}, 1, kDomain})[0], x.dtype())};
}

}  // namespace

Ops determinant_ops() {
  return {
      {.name = "Det", .since = 11, .lower = lower_determinant},
      {.name = "determinant", .infer = infer_determinant, .run = run_determinant},
  };
}

}  // namespace hexrun::onnx
