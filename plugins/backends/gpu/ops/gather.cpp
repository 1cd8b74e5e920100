// Operators that take indices from data. The device checks those on every run.
#include "gpu/ops/operators.hpp"

namespace hexrun::gpu {
namespace {

void check_gather(Node node) {
  supported_if(is_stored_as_float(node.input(0).dtype()), "it does not gather ",
               name_of(node.input(0).dtype()));
  supported_if(is_index(node.input(1).dtype()), "its indices are ", name_of(node.input(1).dtype()));
}

Task bounds_of(int64_t extent, bool from_start_only) {
  return {.least_index = static_cast<int>(from_start_only ? 0 : -extent),
          .index_limit = static_cast<int>(extent)};
}

void check_indices(Planner& planner, Node node, const View& indices, int64_t extent) {
  constexpr int64_t kShare = 64;
  const int64_t threads = divide_up(indices.size(), kShare);
  if (threads == 0) {
    return;
  }
  const View findings = planner.temporary(Shape{threads}, {0}, STORED_I64);
  const Shape along_channels{1, 1, 1, 1, 1, indices.size()};
  Work work(arranged(findings, {kNew, kNew, kNew, kNew, kNew, 0}));
  work.input(SLOT_A) = planner.densified(indices).reshaped(along_channels);
  work.task = bounds_of(extent, node.flag("from_start_only"));
  work.task.extents = extents_of(*work.input(SLOT_A));
  planner.launch("check_indices", work, threads, divide_up(threads, THREADS), kShare);
  planner.check_after_run(findings, node, extent, node.flag("from_start_only"));
}

/// The table and the indices, each as a view with the result's axes.
std::pair<View, View> spread(Node node, View table, const View& indices, size_t axis) {
  table.strides[axis] = 0;
  if (node.is("gather_elements")) {
    return {table, indices};
  }
  Axes of_table = sdk::row_major(table.shape.size());
  Axes of_indices(table.shape.size(), kNew);
  of_table.erase(axis);
  of_indices.erase(axis);
  for (size_t i = 0; i < indices.shape.size(); ++i) {
    of_table.insert(axis, kNew);
    of_indices.insert(axis + i, static_cast<int64_t>(i));
  }
  return {arranged(table, of_table), arranged(indices, of_indices)};
}

void plan_gather(Planner& planner, const Unit& unit) {
  const View table = planner.view(unit.head.input(0));
  const View indices = planner.view(unit.head.input(1));
  const size_t axis = unit.head.integer("axis");
  check_indices(planner, unit.head, indices, table.shape[axis]);
  Work work = planner.begin(unit, sdk::row_major(unit.result.rank()));
  if (table.size() == 0) {
    return;
  }
  std::tie(work.input(SLOT_A), work.input(SLOT_B)) = spread(unit.head, table, indices, axis);
  work.extra_step = table.strides[axis];
  work.task.index_step = static_cast<int>(table.strides[axis]);
  work.task.index_limit = static_cast<int>(table.shape[axis]);
  planner.launch_elementwise("gather", work);
}

}  // namespace

Operators gather_operators() {
  return {{"gather", check_gather, plan_gather, {"gather", "check_indices"}},
          {"gather_elements", check_gather, plan_gather, {"gather", "check_indices"}}};
}

}  // namespace hexrun::gpu
