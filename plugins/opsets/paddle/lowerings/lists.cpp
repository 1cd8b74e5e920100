// What Python does with a list that a loop has made into a tensor array.
#include "lowerings/site.hpp"

namespace hexrun::paddle {
namespace {

using Names = std::vector<std::string>;

/// An item, and its offsets.
Values read(const Site& site, Builder builder, Value place) {
  return builder.node({"read_from_array",
                       {site.in("X"), place},
                       {{"@dtype", site.integer("@dtype")},
                        {"@inputs", Names{"X", "I"}},
                        {"@outputs", Names{"Out", "Out@lod"}}},
                       2,
                       "paddle"});
}

/// A new array of the items at some places, which a loop copies.
Value items_at(const Site& site, const Term& places) {
  const Term count = places.extent(0);
  const hxr_graph* body = site.builder.body([&](Builder inner) {
    const Term turn(inner, inner.input("", {HXR_I64, Shape{1}}));
    const Value array = inner.input("", {HXR_I64, Shape{HXR_UNKNOWN}});
    const Values item = read(site, inner, Term(inner, places).gathered(0, turn));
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
  return site.builder.node(
      {"loop", start, {{"body", sdk::Attribute::Content(body)}}, 2, "core"})[1];
}

Term length_of(const Site& site) { return site.helper("lod_array_length", {{"X", site.in("X")}}); }

/// A negative index counts from the end.
Term place_of(const Site& site) {
  const Term index = site.term(site.int_list("index")).as_count();
  return index.with("less", 0).select(index + length_of(site), index);
}

Value item(Site& site) { return read(site, site.builder, place_of(site))[0]; }

Value slice(Site& site) {
  const auto bound = [&](std::string_view slot) { return site.term(slot).as_count(); };
  return items_at(site, length_of(site).apply("iota").sliced(0, bound("Start"), bound("End")));
}

Value pop(Site& site) {
  const Term places = (length_of(site) - 1).with("max", 0).apply("iota");
  site.set("Rest",
           {items_at(site, places.with("less", place_of(site)).select(places, places + 1))});
  return item(site);
}

}  // namespace

Ops list_ops() {
  return {lowered("slice_array_dense", item), lowered("slice_array", slice),
          lowered("array_pop", pop)};
}

}  // namespace hexrun::paddle
