// The operators that only rearrange elements, of any type. Most are new views of their input, and
// take no time: see `sdk::ViewPlanner`.
#include "cpu/plan/operator_table.hpp"

namespace hexrun::cpu {
namespace {

Operation compile_view(Compiler& compiler, Node node) {
  return [node, x = compiler.keep(base::first_input(node))](Planner& planner) {
    const View input = planner.view(x);
    if (const std::optional<View> output = planner.views().output_view(node, input)) {
      planner.define(node.output(), *output);
      return;
    }
    const View place = planner.produce_dense(node.output());
    View target = View::dense(place.buffer, input.shape, row_major(input.shape.size()));
    target.offset = place.offset;
    planner.add_copy_step(input, target);
    planner.detach_last_step();
  };
}

Operation compile_split(Compiler& compiler, Node node) {
  const base::Split split(node);
  compiler.keep(split.x());
  return [split, parts = split.parts()](Planner& planner) {
    const std::vector<View> slices =
        planner.views().part_views(parts, split.axis(), planner.view(split.x()));
    for (size_t i = 0; i < parts.size(); ++i) {
      planner.define(parts[i], slices[i]);
    }
  };
}

/// Copies the parts that were not made in place.
Operation compile_concat(Compiler& compiler, Node node) {
  const base::Concat concat(node);
  compiler.keep_inputs(node);
  return [concat, parts = concat.parts()](Planner& planner) {
    const Value largest =
        std::ranges::max(parts, {}, [&](Value part) { return planner.tensor(part).size(); });
    const View whole = planner.produce_anywhere(concat.output(), planner.view(largest).order());
    const std::vector<View> slices = planner.views().part_views(parts, concat.axis(), whole);
    for (size_t i = 0; i < parts.size(); ++i) {
      planner.add_copy_step(planner.view(parts[i]), slices[i]);
    }
  };
}

}  // namespace

OperatorRows view_operators() {
  OperatorRows rows{
      {OpKind::kReshape, compile_view},   {OpKind::kFlatten, compile_view},
      {OpKind::kSqueeze, compile_view},   {OpKind::kUnsqueeze, compile_view},
      {OpKind::kTranspose, compile_view}, {OpKind::kExpand, compile_view},
      {OpKind::kSlice, compile_view},     {OpKind::kSplit, compile_split},
      {OpKind::kConcat, compile_concat},
  };
  for (OperatorRow& row : rows) {
    row.dtype = kAnyType;
  }
  return rows;
}

}  // namespace hexrun::cpu
