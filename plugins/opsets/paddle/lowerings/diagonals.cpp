// Operators that read, write and make the diagonals of matrices.
#include "common/paddle_conventions.hpp"
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

using std::string_view_literals::operator""sv;

/// Returns the permutation that puts the two axes of the matrices last.
Shape matrix_order(const Shape& given, int64_t rank) {
  const Shape axes = normalize_axes(given, rank);
  require(axes[0] != axes[1], "the two axes of the matrices must differ, but both are ", axes[0]);
  return order_with_last(axes, rank);
}

Shape inverse_permutation(const Shape& order) {
  Shape inverse(order.size());
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    inverse[order[place]] = place;
  }
  return inverse;
}

/// Matrices that are each flattened into one axis, and the indices of a diagonal along that axis.
struct Diagonal {
  Term lists;
  Term places;
};

Diagonal diagonal_of(const Term& matrices, int64_t offset) {
  const int64_t first = matrices.rank() - 2;
  const Term columns = matrices.extent(first + 1);
  const Term right = matrices.count(offset).with("max", 0);
  const Term down = right - matrices.count(offset);
  const Term length = (matrices.extent(first) - down).with("min", columns - right).with("max", 0);
  return {matrices.reshaped({matrices.extents(0, first), matrices.volume(first, first + 2)}),
          length.apply("iota") * (columns + 1) + (down * columns + right)};
}

Term read_diagonal(const LoweringContext& context, const Term& x) {
  const Shape order =
      matrix_order({context.integer("axis1", 0), context.integer("axis2", 1)}, x.rank());
  const auto [lists, places] = diagonal_of(x.transposed(order), context.integer("offset", 0));
  return lists.gathered(x.rank() - 2, places);
}

Term with_diagonal(const LoweringContext& context, const Term& matrices, const Term& values) {
  const auto [lists, places] = diagonal_of(matrices, context.integer("offset", 0));
  const int64_t last = lists.rank() - 1;
  const Term shape = lists.extents(0, last).joined({places.extent(0)});
  const Values operands{lists, places.with("expand", shape), values.reshaped({shape})};
  return context
      .term(context.op("scatter_elements", operands, {{"axis", last}, {"reduction", "none"sv}}))
      .reshaped({matrices.apply("shape")});
}

/// Square matrices that are just large enough for the last axis to be their diagonal.
Term embedded(const LoweringContext& context, const Term& x, double fill) {
  require(x.rank() > 0, "the input must have rank 1 or more, but is ", x.type());
  const Term side = x.extent(x.rank() - 1) + x.count(context.integer("offset", 0)).apply("abs");
  return with_diagonal(
      context, x.number(fill).with("expand", x.extents(0, x.rank() - 1).joined({side, side})), x);
}

Value diagonal(LoweringContext& context) { return read_diagonal(context, context.term("Input")); }

Value trace(LoweringContext& context) {
  const Term lines = read_diagonal(context, context.term("Input"));
  return lines.reduced("reduce_sum", Shape{lines.rank() - 1}, false);
}

Value diag(LoweringContext& context) {
  const Term x = context.term("X");
  return x.rank() == 2 ? read_diagonal(context, x)
                       : embedded(context, x.flat(), context.real("padding_value", 0));
}

Value diag_embed(LoweringContext& context) {
  const Term matrices = embedded(context, context.term("Input"), 0);
  return matrices.transposed(inverse_permutation(
      matrix_order({context.integer("dim1", -2), context.integer("dim2", -1)}, matrices.rank())));
}

Value fill_diagonal(LoweringContext& context) {
  const Term x = context.term("X");
  const Shape order =
      matrix_order({context.integer("dim1", 0), context.integer("dim2", 1)}, x.rank());
  return with_diagonal(context, x.transposed(order), context.term("Y"))
      .transposed(inverse_permutation(order));
}

/// A `num_columns` of -1 stands for the number of rows.
Value eye(LoweringContext& context) {
  const Term rows = context.term(context.int_list("num_rows")).as_count();
  const Term given = context.term(context.int_list("num_columns")).as_count();
  return rows.apply("iota")
      .unsqueezed({1})
      .with("equal", given.with("equal", -1).select(rows, given).apply("iota"))
      .as(from_paddle_dtype(context.integer("dtype", 5)));
}

template <bool Upper>
Value triangle_indices(LoweringContext& context) {
  const Value shape = context.builder.ints(
      {context.integer(Upper ? "row" : "rows"), context.integer(Upper ? "col" : "cols")});
  const Term all = context.term(context.op("expand", {context.builder.scalar(1, HXR_BOOL), shape}));
  return all.with("triangle", all.count(context.integer("offset", 0)), {{"upper", Upper}})
      .apply("non_zero")
      .as(from_paddle_dtype(context.integer("dtype", 3)));
}

}  // namespace

Ops diagonal_ops() {
  return {
      lowered("diagonal", diagonal),
      lowered("trace", trace),
      lowered("diag_v2", diag),
      lowered("diag_embed", diag_embed),
      lowered("fill_diagonal_tensor", fill_diagonal),
      lowered("eye", eye),
      lowered("tril_indices", triangle_indices<false>, "out"),
      lowered("triu_indices", triangle_indices<true>, "out"),
  };
}

}  // namespace hexrun::paddle
