// Operators that put elements at indices.
#include "operands.hpp"

namespace hexrun::onnx {
namespace {

/// A mean is of the old element and its updates. It is summed in doubles, where it cannot wrap, and
/// integers round down.
Values scatter(Node node, Builder builder, const char* op, sdk::Attributes attributes) {
  const std::string_view reduction =
      choice_of(node, "reduction", {"none", "add", "mul", "max", "min", "mean"});
  attributes.emplace_back("reduction", reduction == "mean" ? "add" : reduction);
  const auto apply = [&](Value x, Value updates) {
    return Term(builder, builder.op(op, {x, node.input(1), updates}, attributes));
  };
  const Term x(builder, node.input(0));
  const Term updates(builder, node.input(2));
  if (reduction != "mean") {
    return {apply(x, updates)};
  }
  const auto ones = [&](Term like) {
    return like.count(1).as_scalar().with("expand", like.apply("shape"));
  };
  const Term counts = apply(ones(x), ones(updates));
  const Term means = apply(x.as(HXR_F64), updates.as(HXR_F64)) / counts.as(HXR_F64);
  const Term rounded = is_float(x.dtype()) ? means : means.apply("floor");
  return {counts.with("equal", 1).select(x, rounded.as(x.dtype()))};
}

Values lower_scatter_elements(Node node, Builder builder) {
  return scatter(node, builder, "scatter_elements", {{"axis", axis_of(node, 0)}});
}

Values lower_scatter_nd(Node node, Builder builder) {
  return scatter(node, builder, "scatter_nd", {});
}

/// The indices count the cells of the whole output.
Values lower_max_unpool(Node node, Builder builder) {
  const Term x(builder, node.input(0));
  const Dims window = node.ints("kernel_shape");
  const int64_t rank = std::ssize(window);
  require(x.rank() == rank + 2, "its kernel_shape ", window, " does not suit ", x.type());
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

/// Sums the columns into a padded image, and crops that.
Values lower_col2im(Node node, Builder builder) {
  const Term columns(builder, node.input(0));
  require(columns.rank() == 3, "its input must have rank 3, but is ", columns.type());
  const Shape window = per_axis(node.input(2), "block_shape");
  const int64_t rank = std::ssize(window);
  const Term pads = columns.list(node.ints("pads", Shape(2 * rank)));
  const Term before = pads.sliced(0, 0, rank);
  const Term after = pads.sliced(0, rank, INT64_MAX);
  const Term extents = before + node.input(1) + after;
  const Term cells =
      extents.apply("window_cells", {{"window", window},
                                     {"strides", node.ints("strides", Shape(rank, 1))},
                                     {"dilations", node.ints("dilations", Shape(rank, 1))}});
  const Term planes = columns.extent(0).joined({columns.extent(1) / cells.extent(0)});
  const Term updates = columns.reshaped({planes, cells.volume(0, cells.rank())});
  const Values operands{
      columns.number(0).with("expand", planes.joined({extents.reduced("reduce_prod", Shape{0})})),
      cells.flat().with("expand", updates.apply("shape")), updates};
  const Term sums(builder,
                  builder.op("scatter_elements", operands, {{"axis", 2}, {"reduction", "add"sv}}));
  const Term none = columns.list({0, 0});
  return {sums.reshaped({planes, extents})
              .padded(none.joined({-before, none, -after}), sums.number(0))};
}

}  // namespace

Ops scattering_ops() {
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
