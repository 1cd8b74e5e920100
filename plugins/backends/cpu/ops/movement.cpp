// Operators that only rearrange elements. Most are new views of their input, and take no time.
#include "cpu/plan/compiler.hpp"
#include "hexrun/base/slice.hpp"

namespace hexrun::cpu {
namespace {

View reshape(Planner& planner, Node node, const View& x) {
  const Dims shape = planner.shape(node.output());
  if (const std::optional<View> view = x.reshaped(shape)) {
    return *view;
  }
  const View copy = planner.copy(x, row_major(x.shape.size()));
  return View::dense(copy.buffer, shape, row_major(shape.size()));
}

View transpose(Planner& /*planner*/, Node node, const View& x) {
  return x.permuted(node.ints("axes"));
}

View expand(Planner& planner, Node node, const View& x) {
  return x.broadcast_to(planner.shape(node.output()));
}

View slice(Planner& planner, Node node, const View& x) {
  View part{x.buffer, x.offset, planner.shape(node.output()), x.strides};
  part.offset += base::apply_slice(x.shape, part.strides, node.ints("axes"),
                                   {planner.tensor(node.input(1)), planner.tensor(node.input(2)),
                                    planner.tensor(node.input(3))});
  return part;
}

template <View (*Derive)(Planner&, Node, const View&)>
Operation compile_view(Compiler& compiler, Node node) {
  return [=, x = compiler.operand(node.input(0))](Planner& planner) {
    planner.define(node.output(), Derive(planner, node, planner.view(x)));
  };
}

/// Calls `visit(part, view)` with each part's share of the whole, along the node's axis.
template <class Visit>
void for_each_part(Planner& planner, Node node, const View& whole, const Visit& visit) {
  const size_t axis = node.integer("axis");
  int64_t first = 0;
  for (const Value part : node.is("split") ? node.outputs() : node.inputs()) {
    const int64_t count = planner.shape(part)[axis];
    visit(part, whole.sliced(axis, first, count));
    first += count;
  }
}

Operation compile_split(Compiler& compiler, Node node) {
  return [=, x = compiler.operand(node.input(0))](Planner& planner) {
    for_each_part(planner, node, planner.view(x),
                  [&](Value part, const View& share) { planner.define(part, share); });
  };
}

/// Copies the parts that were not made in their place.
Operation compile_concat(Compiler& compiler, Node node) {
  compiler.operands(node);
  return [=, parts = node.inputs()](Planner& planner) {
    const Value largest =
        std::ranges::max(parts, {}, [&](Value part) { return planner.tensor(part).size(); });
    const View whole = planner.produce_anywhere(node.output(), planner.view(largest).order());
    for_each_part(planner, node, whole, [&](Value part, const View& share) {
      planner.copy_step(planner.view(part), share);
    });
  };
}

}  // namespace

OperationKinds movement_operations() {
  OperationKinds kinds{
      {"reshape", compile_view<reshape>},
      {"flatten", compile_view<reshape>},
      {"squeeze", compile_view<reshape>},
      {"unsqueeze", compile_view<reshape>},
      {"transpose", compile_view<transpose>},
      {"expand", compile_view<expand>},
      {"slice", compile_view<slice>},
      {"split", compile_split},
      {"concat", compile_concat},
  };
  std::ranges::for_each(kinds, [](OperationKind& kind) { kind.dtype = kAnyType; });
  return kinds;
}

}  // namespace hexrun::cpu
