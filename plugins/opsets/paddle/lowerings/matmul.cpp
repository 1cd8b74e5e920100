// `matmul`, `matmul_v2`, `bmm`, `mul`, `fc` and `linear_v2`.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

Value transposed_matmul(const LoweringContext& context, std::string_view transpose_x,
                        std::string_view transpose_y) {
  for (const char* fused : {"fused_reshape_X", "fused_reshape_Y", "fused_reshape_Out"}) {
    supported_if(context.ints(fused).empty(), fused, " is not implemented");
  }
  const bool swap_y = context.flag(transpose_y);
  const Value y = float_weight(context, "Y", context.in("Y").rank() - (swap_y ? 2 : 1), "X");
  return base::matmul(context.builder,
                      base::transposed_if(context.flag(transpose_x), context.builder,
                                          context.cast(context.in("X"), y.dtype())),
                      base::transposed_if(swap_y, context.builder, y));
}

Value matmul(LoweringContext& context) {
  supported_if(context.integer("head_number", 1) == 1,
               "attribute 'head_number' is implemented only for 1, but is ",
               context.integer("head_number", 1));
  return context.scaled(transposed_matmul(context, "transpose_X", "transpose_Y"),
                        context.real("alpha", 1));
}

Value matmul_v2(LoweringContext& context) {
  return transposed_matmul(context, "trans_x", "trans_y");
}

Value mul(LoweringContext& context) {
  const Value y = float_weight(context, "Y", 1, "X");
  const int64_t x_axis = context.integer("x_num_col_dims", 1);
  const int64_t y_axis = context.integer("y_num_col_dims", 1);
  const Value result =
      dense(context, context.in("X"), x_axis, context.op("flatten", {y}, {{"axis", y_axis}}));
  if (y.rank() == y_axis + 1) {
    return result;
  }
  return context.reshaped(result, context.joined({context.extents(result, 0, x_axis),
                                                  context.extents(y, y_axis, y.rank())}));
}

Value fc(LoweringContext& context) {
  supported_if(!context.flag("padding_weights"), "padding_weights is not implemented");
  Value result = dense(context, context.in("Input"), context.integer("in_num_col_dims", 1),
                       float_weight(context, "W", 1, "Input"));
  if (context.optional("Bias")) {
    result =
        context.op("add", {result, context.reshaped(float_weight(context, "Bias", 0), Shape{-1})});
  }
  return requantized(context, fused_activation(context, result, context.string("activation_type")));
}

Value linear(LoweringContext& context) {
  const Value weight =
      base::transposed_if(context.flag("transpose_weight"), context.builder, context.in("W"));
  return context.term(base::matmul(context.builder, context.in("Input"), weight)) +
         context.in("Bias");
}

}  // namespace

Value dense(const LoweringContext& context, Value x, int64_t axis, Value matrix) {
  require(axis >= 1 && axis <= x.rank(),
          "the number of leading axes (num_col_dims) must be from 1 to the rank of ", x.type(),
          ", but is ", axis);
  if (axis + 1 != x.rank()) {
    const Value columns = context.extents(context.op("flatten", {x}, {{"axis", axis}}), 1, 2);
    x = axis == 1 ? context.op("flatten", {x}, {{"axis", 1}})
                  : context.reshaped(x, context.joined({context.extents(x, 0, axis), columns}));
  }
  return context.op("matmul", {context.cast(x, matrix.dtype()), matrix});
}

Ops matmul_ops() {
  return {lowered("matmul", matmul), lowered("matmul_v2", matmul_v2),
          lowered("bmm", matmul_v2), lowered("mul", mul),
          lowered("fc", fc),         lowered("linear_v2", linear)};
}

}  // namespace hexrun::paddle
