// Operators that only move elements. Most become another view of the same memory.
#include "gpu/ops/operators.hpp"
#include "hexrun/base/slice.hpp"

namespace hexrun::gpu {
namespace {

void check_movable(Node node) {
  const hxr_dtype dtype = node.input(0).dtype();
  supported_if(is_stored_as_float(dtype) || is_index(dtype), "it does not hold ", name_of(dtype));
}

void plan_reshape(Planner& planner, const Unit& unit) {
  const View x = planner.view(unit.head.input(0));
  const Dims target = planner.shape(unit.result);
  const std::optional<View> same_memory = x.reshaped(target);
  planner.define(unit.result, same_memory ? *same_memory : *planner.densified(x).reshaped(target));
}

void plan_transpose(Planner& planner, const Unit& unit) {
  planner.define(unit.result, planner.view(unit.head.input(0)).permuted(unit.head.ints("axes")));
}

void plan_expand(Planner& planner, const Unit& unit) {
  planner.define(unit.result,
                 planner.view(unit.head.input(0)).broadcast_to(planner.shape(unit.result)));
}

void plan_slice(Planner& planner, const Unit& unit) {
  const auto bounds = [&](size_t input) { return planner.tensor(unit.head.input(input)); };
  View part = planner.view(unit.head.input(0));
  part.offset += base::apply_slice(part.shape, part.strides, unit.head.ints("axes"),
                                   {bounds(1), bounds(2), bounds(3)});
  part.shape = planner.shape(unit.result);
  planner.define(unit.result, part);
}

void plan_split(Planner& planner, const Unit& unit) {
  const View whole = planner.view(unit.head.input(0));
  const size_t axis = unit.head.integer("axis");
  int64_t first = 0;
  for (const Value part : unit.head.outputs()) {
    planner.define(part, whole.sliced(axis, first, planner.shape(part)[axis]));
    first += planner.shape(part)[axis];
  }
}

/// A part that was made in its place needs no copy.
void plan_concat(Planner& planner, const Unit& unit) {
  std::vector<View> parts;
  for (const Value input : unit.head.inputs()) {
    parts.push_back(planner.view(input));
  }
  const Order order = unit.result.is_output() ? sdk::row_major(unit.result.rank())
                                              : std::ranges::max(parts, {}, &View::size).order();
  const View whole = planner.place(unit.result, order);
  const size_t axis = unit.head.integer("axis");
  int64_t first = 0;
  for (const View& part : parts) {
    const View target = whole.sliced(axis, first, part.shape[axis]);
    if (part != target) {
      planner.copy(part, target);
    }
    first += part.shape[axis];
  }
}

Operator movement(std::string_view name, void (*plan)(Planner&, const Unit&)) {
  return {.name = name, .check = check_movable, .plan = plan, .takes_chain = false};
}

}  // namespace

Operators movement_operators() {
  return {movement("reshape", plan_reshape),     movement("flatten", plan_reshape),
          movement("squeeze", plan_reshape),     movement("unsqueeze", plan_reshape),
          movement("transpose", plan_transpose), movement("expand", plan_expand),
          movement("slice", plan_slice),         movement("split", plan_split),
          movement("concat", plan_concat)};
}

}  // namespace hexrun::gpu
