// The Reduce operators, GlobalAveragePool, GlobalMaxPool, and the cumulative operators such as
// CumSum.
#include <cfloat>

#include "operands.hpp"

namespace hexrun::onnx {
namespace {

struct Along {
  Term operator()(const char* op, const Term& x) const { return x.reduced(op, axes, keep_dims); }

  /// Drops the reduced axes from a result that has kept them, unless the node keeps them too.
  Term finished(const Term& kept) const { return keep_dims ? kept : kept.squeezed(axes); }

  Builder builder;
  Shape axes;
  bool keep_dims;
};

using Reduce = std::function<Term(const Term&, const Along&)>;

Reduce plain(const char* op) {
  return [=](const Term& x, const Along& along) { return along(op, x); };
}

/// Wraps a reduction so that integers are reduced in f64.
Reduce in_floats(const Reduce& reduce) {
  return [=](const Term& x, const Along& along) {
    return reduce(x.as(is_float(x.dtype()) ? x.dtype() : HXR_F64), along).as(x.dtype());
  };
}

Term sum_of_squares(const Term& x, const Along& along) { return along("reduce_sum", x * x); }

Term l1_norm(const Term& x, const Along& along) { return along("reduce_sum", x.apply("abs")); }

Term l2_norm(const Term& x, const Along& along) {
  return along.finished(p_norm(along.builder, x, along.axes, 2).first);
}

Term log_sum(const Term& x, const Along& along) { return along("reduce_sum", x).apply("log"); }

/// The largest element is taken out first, unless it is infinite.
Term log_sum_exp(const Term& x, const Along& along) {
  const double most = x.dtype() == HXR_F64 ? DBL_MAX : FLT_MAX;
  const Term shift =
      x.reduced("reduce_max", along.axes).apply("clamp", {{"min", -most}, {"max", most}});
  const Term kept = (x - shift).apply("exp").reduced("reduce_sum", along.axes).apply("log") + shift;
  return along.finished(kept);
}

/// Adds the two versions of a reduction, whose axes became an input in the opset `axes_as_input`.
void add_reduction(Ops& ops, const char* name, int32_t axes_as_input, const Reduce& reduce) {
  const auto lower = [=](Node node, Builder builder) {
    const Term x(builder, node.input(0));
    Shape axes = given_axes(node, 1).value_or(Shape());
    if (axes.empty() && !node.flag("noop_with_empty_axes")) {
      axes = range_of_axes(0, x.rank());
    }
    return Values{reduce(x, {builder, distinct_axes(axes, x.rank()), node.flag("keepdims", true)})};
  };
  ops.push_back({.name = name, .attributes = "axes keepdims", .lower = lower});
  ops.push_back({.name = name,
                 .since = axes_as_input,
                 .inputs = {1, 2},
                 .attributes = "keepdims noop_with_empty_axes",
                 .constant_inputs = input_mask(1),
                 .lower = lower});
}

Op global_pool(const char* name, const char* target) {
  return {.name = name, .lower = [=](Node node, Builder builder) {
            const Term x(builder, node.input(0));
            return Values{x.reduced(target, range_of_axes(2, x.rank()))};
          }};
}

Op cumulative(const char* name, int32_t since, const char* target) {
  const auto lower = [=](Node node, Builder builder) {
    const Shape axes = normalize_axes(given_axes(node, 1).value_or(Shape()), node.input(0).rank());
    return Values{builder.op(target, {node.input(0)},
                             {{"axis", axes},
                              {"exclusive", node.flag("exclusive")},
                              {"reverse", node.flag("reverse")}})};
  };
  return {.name = name,
          .since = since,
          .inputs = 2,
          .attributes = "exclusive reverse",
          .constant_inputs = input_mask(1),
          .lower = lower};
}

Values lower_log_cum_sum_exp(Node node, Builder builder) {
  return {builder.op("cum_log_sum_exp", node.inputs(), {{"axis", axis_of(node, 0)}})};
}

}  // namespace

Ops reduction_ops() {
  Ops ops{
      global_pool("GlobalAveragePool", "reduce_mean"),
      global_pool("GlobalMaxPool", "reduce_max"),
      cumulative("CumSum", 11, "cum_sum"),
      cumulative("CumProd", 26, "cum_prod"),
      {.name = "LogCumSumExp", .since = 29, .attributes = "axis", .lower = lower_log_cum_sum_exp},
  };
  add_reduction(ops, "ReduceSum", 13, plain("reduce_sum"));
  add_reduction(ops, "ReduceMean", 18, plain("reduce_mean"));
  add_reduction(ops, "ReduceMax", 18, plain("reduce_max"));
  add_reduction(ops, "ReduceMin", 18, plain("reduce_min"));
  add_reduction(ops, "ReduceProd", 18, plain("reduce_prod"));
  add_reduction(ops, "ReduceSumSquare", 18, sum_of_squares);
  add_reduction(ops, "ReduceL1", 18, l1_norm);
  add_reduction(ops, "ReduceL2", 18, l2_norm);
  add_reduction(ops, "ReduceLogSum", 18, in_floats(log_sum));
  add_reduction(ops, "ReduceLogSumExp", 18, in_floats(log_sum_exp));
  return ops;
}

}  // namespace hexrun::onnx
