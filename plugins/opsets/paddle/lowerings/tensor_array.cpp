// Python's list operations (indexing, slicing and `pop`) on a tensor array.
#include "lowerings/context.hpp"

namespace hexrun::paddle {
namespace {

using Names = std::vector<std::string>;

/// Returns one item of the array, and its LoD offsets.
Values read_array(const LoweringContext& context, Builder builder, Value place) {
  return builder.node({"read_from_array",
                       {context.in("X"), place},
                       {{"@dtype", context.integer("@dtype")},
                        {"@inputs", Names{"X", "I"}},
                        {"@outputs", Names{"Out", "Out@lod"}}},
                       2,
                       "paddle"});
}

/// Returns a new array of the items at some indices, which a loop copies one by one.
Value items_at(const LoweringContext& context, const Term& places) {
  const Term count = places.extent(0);
  const hxr_graph* body = context.builder.body([&](Builder inner) {
    const Term turn(inner, inner.input("", {HXR_I64, Shape{1}}));
    const Value array = inner.input("", {HXR_I64, Shape{HXR_UNKNOWN}});
    const Values item = read_array(context, inner, Term(inner, places).gathered(0, turn));
    inner.output("", (turn + 1).with("less", count));
    inner.output("", turn + 1);
    inner.output(
        "",
        inner.node({"write_to_array",
                    {array, item[0], item[1], turn},
                    {{"@inputs", Names{"Array", "X", "X@lod", "I"}}, {"@outputs", Names{"Out"}}},
                    1,
                    "paddle"})[0]);
  });
  const Values start{count.number(0).with("less", count), count.count(0), count.list({})};
  return context.builder.node(
      {"loop", start, {{"body", sdk::Attribute::Content(body)}}, 2, "core"})[1];
}

Term length_of(const LoweringContext& context) {
  return context.helper("lod_array_length", {{"X", context.in("X")}});
}

/// A negative index counts from the end.
Term place_of(const LoweringContext& context) {
  const Term index = context.term(context.int_list("index")).as_count();
  return index.with("less", 0).select(index + length_of(context), index);
}

Value array_item(LoweringContext& context) {
  return read_array(context, context.builder, place_of(context))[0];
}

Value slice_array(LoweringContext& context) {
  const auto bound = [&](std::string_view slot) { return context.term(slot).as_count(); };
  return items_at(context,
                  length_of(context).apply("iota").sliced(0, bound("Start"), bound("End")));
}

Value array_pop(LoweringContext& context) {
  const Term places = (length_of(context) - 1).with("max", 0).apply("iota");
  context.set(
      "Rest",
      {items_at(context, places.with("less", place_of(context)).select(places, places + 1))});
  return array_item(context);
}

}  // namespace

Ops tensor_array_ops() {
  return {lowered("slice_array_dense", array_item), lowered("slice_array", slice_array),
          lowered("array_pop", array_pop)};
}

}  // namespace hexrun::paddle
