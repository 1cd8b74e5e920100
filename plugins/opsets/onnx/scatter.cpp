// Scatter, ScatterElements, ScatterND, MaxUnpool and Col2Im.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// The reduction `mean` averages the old element together with its updates.
Values scatter(Node node, Builder builder, sdk::Attributes attributes) {
  attributes.emplace_back(
      "reduction", choice_of(node, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
  return {builder.op("scatter_reduce", node.inputs(), std::move(attributes))};
}

Values lower_scatter_elements(Node node, Builder builder) {
  return scatter(node, builder, {{"axis", axis_of(node, 0)}});
}

Values lower_scatter_nd(Node node, Builder builder) { return scatter(node, builder, {}); }

/// The indices are flat offsets into the whole output.
Values lower_max_unpool(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Dims window = node.ints("kernel_shape");
  const int64_t rank = std::ssize(window);
  require(x.rank() == rank + 2,
          "attribute 'kernel_shape' must have a size for each spatial axis of ", x.type(),
          ", but is ", window);
  const Term pads = x.list(node.ints("pads", Shape(2 * rank)));
  const Term extents = (x.extents(2, x.rank()) - 1) * x.list(node.ints("strides", Shape(rank, 1))) +
                       x.list({window.begin(), window.end()}) - pads.sliced(0, 0, rank) -
                       pads.sliced(0, rank, INT64_MAX);
  const Term shape =
      node.input(2) ? Term(builder, node.input(2)) : x.extents(0, 2).joined({extents});
  const Values operands{x.number(0).with("expand", shape.reduced("reduce_prod", Shape{0})),
                        Term(builder, node.input(1)).flat(), x.flat()};
  const Term cells(
      builder, builder.op("scatter_elements", operands, {{"axis", 0}, {"reduction", "none"sv}}));
  return {cells.reshaped({shape})};
}

Values lower_col2im(Node node, Builder builder) {
  const Shape window = per_axis(node.input(2), "block_shape");
  const size_t rank = window.size();
  return {builder.op("fold", {node.input(0), node.input(1)},
                     {{"window", window},
                      {"strides", node.ints("strides", Shape(rank, 1))},
                      {"dilations", node.ints("dilations", Shape(rank, 1))},
                      {"pads", node.ints("pads", Shape(2 * rank))}})};
}

}  // namespace

Ops scatter_ops() {
  return {
      {.name = "Scatter",
       .since = 9,
       .inputs = 3,
       .attributes = "axis",
       .lower = lower_scatter_elements},
      {.name = "ScatterElements",
       .since = 11,
       .inputs = 3,
       .attributes = "axis reduction",
       .lower = lower_scatter_elements},
      {.name = "ScatterND",
       .since = 11,
       .inputs = 3,
       .attributes = "reduction",
       .lower = lower_scatter_nd},
      {.name = "MaxUnpool",
       .since = 9,
       .inputs = {2, 3},
       .attributes = "kernel_shape pads strides",
       .lower = lower_max_unpool},
      {.name = "Col2Im",
       .since = 18,
       .inputs = 3,
       .attributes = "dilations pads strides",
       .constant_inputs = input_mask(2),
       .lower = lower_col2im},
  };
}

}  // namespace hexrun::onnx
