// `matmul`, `matmul_v2`, `bmm`, `mul`, `fc` and `linear_v2`.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

Value transposed_matmul(const Site& site, std::string_view transpose_x, std::string_view transpose_y) {
  for (const char* fused : {"fused_reshape_X", "fused_reshape_Y", "fused_reshape_Out"}) {
    supported_if(site.ints(fused).empty(), fused, " is not implemented");
  }
  const bool swap_y = site.flag(transpose_y);
  const Value y = float_weight(site, "Y", site.in("Y").rank() - (swap_y ? 2 : 1), "X");
  return base::matmul(
      site.builder,
      base::transposed_if(site.flag(transpose_x), site.builder, site.cast(site.in("X"), y.dtype())),
      base::transposed_if(swap_y, site.builder, y));
}

Value matmul(Site& site) {
  supported_if(site.integer("head_number", 1) == 1, "attribute 'head_number' is implemented only for 1, but is ", site.integer("head_number", 1));
  return site.scaled(transposed_matmul(site, "transpose_X", "transpose_Y"), site.real("alpha", 1));
}

Value matmul_v2(Site& site) { return transposed_matmul(site, "trans_x", "trans_y"); }

Value mul(Site& site) {
  const Value y = float_weight(site, "Y", 1, "X");
  const int64_t x_axis = site.integer("x_num_col_dims", 1);
  const int64_t y_axis = site.integer("y_num_col_dims", 1);
  const Value result =
      dense(site, site.in("X"), x_axis, site.op("flatten", {y}, {{"axis", y_axis}}));
  if (y.rank() == y_axis + 1) {
    return result;
  }
  return site.reshaped(
      result, site.joined({site.extents(result, 0, x_axis), site.extents(y, y_axis, y.rank())}));
}

Value fc(Site& site) {
  supported_if(!site.flag("padding_weights"), "padding_weights is not implemented");
  Value result = dense(site, site.in("Input"), site.integer("in_num_col_dims", 1),
                       float_weight(site, "W", 1, "Input"));
  if (site.optional("Bias")) {
    result = site.op("add", {result, site.reshaped(float_weight(site, "Bias", 0), Shape{-1})});
  }
  return requantized(site, fused_activation(site, result, site.string("activation_type")));
}

Value linear(Site& site) {
  const Value weight =
      base::transposed_if(site.flag("transpose_weight"), site.builder, site.in("W"));
  return site.term(base::matmul(site.builder, site.in("Input"), weight)) + site.in("Bias");
}

}  // namespace

Value dense(const Site& site, Value x, int64_t axis, Value matrix) {
  require(axis >= 1 && axis <= x.rank(), "the number of leading axes (num_col_dims) must be from 1 to the rank of ", x.type(), ", but is ", axis);
  if (axis + 1 != x.rank()) {
    const Value columns = site.extents(site.op("flatten", {x}, {{"axis", axis}}), 1, 2);
    x = axis == 1 ? site.op("flatten", {x}, {{"axis", 1}})
                  : site.reshaped(x, site.joined({site.extents(x, 0, axis), columns}));
  }
  return site.op("matmul", {site.cast(x, matrix.dtype()), matrix});
}

Ops dense_ops() {
  return {lowered("matmul", matmul), lowered("matmul_v2", matmul_v2),
          lowered("bmm", matmul_v2), lowered("mul", mul),
          lowered("fc", fc),         lowered("linear_v2", linear)};
}

}  // namespace hexrun::paddle
