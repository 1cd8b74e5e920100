// `pad`, `pad2d`, `pad3d` and `crop`.
#include <map>

#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

/// `given` has the start and the end of each of the axes in turn.
Value padded(const LoweringContext& context, Value given, const Shape& axes,
             std::string_view fill) {
  static const std::map<std::string_view, std::string_view> modes{{"constant", "constant"},
                                                                  {"reflect", "reflect"},
                                                                  {"edge", "edge"},
                                                                  {"replicate", "edge"},
                                                                  {"circular", "wrap"}};
  const Term x = context.term("X");
  const std::string_view mode = context.string("mode", "constant");
  const int64_t count = 2 * std::ssize(axes);
  supported_if(modes.contains(mode),
               "attribute 'mode' must be constant, reflect, edge, replicate or circular, but is '",
               mode, "'");
  Shape places(2 * x.rank(), count);
  for (int64_t i = 0; i < count; ++i) {
    places[i % 2 * x.rank() + axes[i / 2]] = i;
  }
  const Term pads = context.term(context.reshaped(given, Shape{count})).joined({x.count(0)});
  return x.padded(pads.gathered(0, x.list(places)), context.scalar_like(x, fill, fill, 0),
                  modes.at(mode));
}

Value pad(LoweringContext& context) {
  return padded(context, context.int_list("paddings"), range_of_axes(0, context.in("X").rank()),
                "pad_value");
}

/// `pad2d` names its axes from the first, and `pad3d` from the last.
template <int64_t Axes>
Value pad_image(LoweringContext& context) {
  require(context.in("X").rank() == Axes + 2, "input 'X' must have rank ", Axes + 2, ", but is ",
          context.in("X").type());
  const int64_t first = context.channels_last("data_format") ? 1 : 2;
  Shape axes = range_of_axes(first, first + Axes);
  if (Axes == 3) {
    std::ranges::reverse(axes);
  }
  return padded(context, context.int_list("paddings", {"Paddings"}), axes,
                Axes == 2 ? "pad_value" : "value");
}

/// A size of -1 takes all that follows the offset.
Value crop(LoweringContext& context) {
  const Term x = context.term("X");
  const Value given = context.int_list("offsets", {"Offsets", "OffsetsTensor"});
  const Term starts = given.type().size() == 0 ? x.list(Shape(x.rank())) : context.term(given);
  const Value listed = context.int_list("shape", {"Shape", "ShapeTensor"});
  const Term wanted =
      context.term(context.optional("Y") ? context.op("shape", {context.in("Y")}) : listed);
  const Term sizes = wanted.with("equal", -1).select(x.apply("shape") - starts, wanted);
  const Values operands{x, starts, starts + sizes, x.list(Shape(x.rank(), 1))};
  return context.reshaped(context.op("slice", operands, {{"axes", range_of_axes(0, x.rank())}}),
                          sizes);
}

}  // namespace

Ops pad_and_crop_ops() {
  return {
      lowered("pad", pad),   lowered("pad2d", pad_image<2>), lowered("pad3d", pad_image<3>),
      lowered("crop", crop), lowered("crop_tensor", crop),
  };
}

}  // namespace hexrun::paddle
