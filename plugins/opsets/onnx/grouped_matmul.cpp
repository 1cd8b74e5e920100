// GroupedMatMul. In `base` it would copy a weight matrix for every row, so it has a kernel here.
#include "common/table.hpp"
#include "hexrun/base/slice.hpp"
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

using sdk::Call;
using sdk::Inputs;
using sdk::Types;

Types infer_grouped(Node /*node*/, Inputs inputs) {
  require(inputs[0].rank == 2 && inputs[0].dtype == inputs[1].dtype &&
              may_match(inputs[1].shape(), Shape{HXR_UNKNOWN, inputs[0].dims[1], HXR_UNKNOWN}) &&
              may_match(inputs[2].shape(), Shape{inputs[0].dims[0], HXR_UNKNOWN}),
          "the input, the weights and the indices must be [M, K], [groups, K, N] of the same type, "
          "and [M, choices], but are ",
          inputs[0], ", ", inputs[1], " and ", inputs[2]);
  return {{inputs[0].dtype, {inputs[2].dims[0], inputs[2].dims[1], inputs[1].dims[2]}}};
}

/// The GEMM of a mixture of experts: y[m, c] = x[m] × W[groups[m, c]]. Each product reads only the
/// matrix that it has chosen.
template <class T>
void multiply_chosen(Call call, Dims groups) {
  const int64_t choices = call.input(2).dims[1];
  const int64_t depth = call.input(1).dims[1];
  const int64_t width = call.input(1).dims[2];
  const T* rows = call.input(0).elements<const T>().data();
  const T* weights = call.input(1).elements<const T>().data();
  T* out = call.output().elements<T>().data();
  sdk::parallel_for(std::ssize(groups), [&](int64_t product, size_t) {
    T* sums = out + product * width;
    std::fill_n(sums, width, 0);
    base::Pacer pacer;
    for (int64_t k = 0; k < depth; ++k) {
      pacer.stop_if_cancelled_before(width);
      const T factor = rows[product / choices * depth + k];
      std::transform(sums, sums + width, weights + (groups[product] * depth + k) * width, sums,
                     [factor](T sum, T weight) { return sum + factor * weight; });
    }
  });
}

void run_grouped(Node /*node*/, Call call) {
  require(!is_float(call.input(2).dtype), "the group indices must hold integers, but are ",
          call.input(2));
  const base::Indices indices(call.input(2));
  const base::Table<int64_t> groups = base::tabulate(call.input(2).size(), [&](int64_t i) {
    return base::checked_index(indices[i], call.input(1).dims[0], true);
  });
  (call.output().dtype == HXR_F64 ? multiply_chosen<double> : multiply_chosen<float>)(call, groups);
}

Values lower_grouped(Node node, Builder builder) {
  const hxr_dtype dtype = node.input(0).dtype();
  const auto wide = [&](size_t index) {
    return cast(builder, node.input(index), dtype == HXR_F64 ? dtype : HXR_F32);
  };
  const Values operands{wide(0), base::transposed_if(node.flag("transB"), builder, wide(1)),
                        node.input(2)};
  const Term products(builder, builder.node({"grouped_product", operands, {}, 1, kDomain})[0]);
  return {(node.input(3) ? products + Term(builder, wide(3)).gathered(0, node.input(2)) : products)
              .as(dtype)};
}

}  // namespace

Ops grouped_matmul_ops() {
  return {
      {.name = "GroupedMatMul",
       .since = 29,
       .inputs = {3, 4},
       .attributes = "transB",
       .lower = lower_grouped},
      {.name = "grouped_product", .inputs = 3, .infer = infer_grouped, .run = run_grouped},
  };
}

}  // namespace hexrun::onnx
