// `fold`, which is also called col2im.
#include "checks.hpp"

namespace hexrun::base {
namespace {

using std::string_view_literals::operator""sv;

/// col2im, the adjoint of im2col. Sums the columns, [batch, channels × taps, windows], into a
/// padded image, and crops that to the size in the second input.
Values lower_fold(Node node, Builder builder) {
  const Term columns(builder, node.input(0));
  require(columns.rank() == 3, "the input must be [batch, channels x kernel size, blocks], but is ",
          columns.type());
  const int64_t rank = std::ssize(node.ints("window"));
  const Term pads = columns.list(node.ints("pads", {}));
  const Term before = pads.sliced(0, 0, rank);
  const Term after = pads.sliced(0, rank, INT64_MAX);
  const Term extents = before + node.input(1) + after;
  const Term cells = extents.apply("window_cells", {{"window", node.ints("window")},
                                                    {"strides", node.ints("strides")},
                                                    {"dilations", node.ints("dilations")}});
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

Ops col2im_ops() {
  return {
      {.name = "fold",
       .inputs = 2,
       .attributes = "window strides dilations pads",
       .lower = lower_fold},
  };
}

}  // namespace hexrun::base
