// TopK, ArgMax and ArgMin.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

Op arg_extreme(const char* name, bool smallest) {
  const auto lower = [=](Node node, Builder builder) {
    const int64_t axis = axis_of(node, 0);
    const Term index = Term(builder, node.input(0))
                           .apply("arg_max", {{"axis", axis},
                                              {"smallest", smallest},
                                              {"last", node.flag("select_last_index")}});
    return Values{node.flag("keepdims", true) ? index : index.apply("squeeze", {{"axes", axis}})};
  };
  return {.name = name, .attributes = "axis keepdims select_last_index", .lower = lower};
}

/// The results are sorted, even if `sorted` is 0.
Values lower_top_k(Node node, Builder builder) {
  const Value count = node.input(1) ? Value(Term(builder, node.input(1)).as_count())
                                    : builder.ints({node.integer("k")});
  return builder.node({"top_k",
                       {node.input(0), count},
                       {{"axis", axis_of(node, -1)}, {"smallest", !node.flag("largest", true)}},
                       2});
}

}  // namespace

Ops top_k_ops() {
  return {
      arg_extreme("ArgMax", false),
      arg_extreme("ArgMin", true),
      {.name = "TopK", .outputs = 2, .attributes = "axis k", .lower = lower_top_k},
      {.name = "TopK",
       .since = 10,
       .inputs = 2,
       .outputs = 2,
       .attributes = "axis largest sorted",
       .lower = lower_top_k},
  };
}

}  // namespace hexrun::onnx
