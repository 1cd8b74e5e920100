// Reductions, softmax and layer norm.
#include <utility>

#include "gpu/ops/operators.hpp"
#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

/// A longer line is reduced in parts, which also spreads it over the device.
constexpr int64_t kLongestLine = 2048;

void launch_along(Planner& planner, std::string_view kernel, const Work& work, size_t axis) {
  fold(work, {{axis, kOuter}}, {kChannel, kX, kY, kImage, kGroup},
       [&](Work& one) { launch_lines(planner, kernel, one); });
}

/// Into f32 of the planner's own, which keeps `x`'s layout and has `count` along the axis.
View new_partials(Planner& planner, const View& x, size_t axis, int64_t count) {
  Axes shape = x.shape;
  shape[axis] = count;
  return planner.temporary(shape, x.order(), STORED_F32);
}

void reduce_into(Planner& planner, const View& x, size_t axis, int op, Work work) {
  work.input(SLOT_A) = x;
  work.task.mode = op;
  launch_along(planner, "reduce", work, axis);
}

View shortened(Planner& planner, const View& x, size_t axis, int op) {
  const int64_t length = x.shape[axis];
  if (length <= kLongestLine || x.shape.size() == HXR_MAX_RANK) {
    return x;
  }
  const int64_t whole = length / kLongestLine;
  const View partials = new_partials(planner, x, axis, divide_up(length, kLongestLine));
  reduce_into(planner, with_split_axis(x.sliced(axis, 0, whole * kLongestLine), axis, whole),
              axis + 1, op, Work(with_split_axis(partials.sliced(axis, 0, whole), axis, whole)));
  if (const int64_t rest = length % kLongestLine; rest > 0) {
    reduce_into(planner, x.sliced(axis, length - rest, rest), axis, op,
                Work(partials.sliced(axis, whole, 1)));
  }
  return shortened(planner, partials, axis, op);
}

/// Merges reduced axes that lie together in memory. Returns those that are left, and at least one.
std::vector<size_t> merge_axes(View& x, Dims axes) {
  std::vector<size_t> left;
  for (const int64_t axis : x.order()) {
    if (std::ranges::count(axes, axis) == 0 || x.shape[axis] == 1) {
      continue;
    }
    if (!left.empty() && x.strides[left.back()] == x.strides[axis] * x.shape[axis]) {
      x.shape[axis] *= std::exchange(x.shape[left.back()], 1);
      left.pop_back();
    }
    left.push_back(axis);
  }
  return left.empty() ? std::vector<size_t>{static_cast<size_t>(axes[0])} : left;
}

template <int Op>
void plan_reduction(Planner& planner, const Unit& unit) {
  const Dims axes = unit.head.ints("axes");
  const bool keeps = unit.head.flag("keep_dims");
  View x = planner.view(unit.head.input(0));
  Work work = planner.begin(unit, keeps ? x.order() : sdk::row_major(unit.result.rank()));
  if (unit.head.is("reduce_mean")) {
    const auto count = static_cast<float>(count_elements(sdk::permuted(x.shape, axes)));
    work.prepend({.op = OP_DIV, .source = SOURCE_ALPHA, .alpha = count});
  }
  Axes restored;
  for (int64_t axis = 0, kept = 0; axis < std::ssize(x.shape); ++axis) {
    restored.push_back(keeps || std::ranges::count(axes, axis) == 0 ? kept++ : kNew);
  }
  work.change_results([&](const View& view) { return arranged(view, restored); });

  const std::vector<size_t> passes = merge_axes(x, axes);
  for (const size_t axis : passes) {
    x = shortened(planner, x, axis, Op);
    const Work pass = axis == passes.back() ? work : Work(new_partials(planner, x, axis, 1));
    reduce_into(planner, x, axis, Op, pass);
    x = pass.result();
  }
}

void check_reduction(Node node) {
  check_f32(node);
  supported_if(!node.ints("axes").empty(), "it reduces no axis");
}

void check_layer_norm(Node node) {
  check_f32(node);
  supported_if(node.ints("axes").size() == 1, "it normalises along one axis");
}

void plan_normalization(Planner& planner, const Unit& unit) {
  const Node node = unit.head;
  const View x = planner.view(node.input(0));
  Work work = planner.begin(unit, x.order());
  work.input(SLOT_A) = x;
  work.task.mode = node.is("softmax") ? MODE_SOFTMAX
                                      : (node.flag("keep_mean") ? MODE_RMS_NORM : MODE_LAYER_NORM);
  work.task.number = static_cast<float>(node.real("epsilon", 0));
  launch_along(planner, "normalize", work, node.integer(node.is("softmax") ? "axis" : "axes"));
}

}  // namespace

Operators reduction_operators() {
  return {{"reduce_sum", check_reduction, plan_reduction<OP_ADD>, {"reduce"}},
          {"reduce_mean", check_reduction, plan_reduction<OP_ADD>, {"reduce"}},
          {"reduce_prod", check_reduction, plan_reduction<OP_MUL>, {"reduce"}},
          {"reduce_max", check_reduction, plan_reduction<OP_MAX>, {"reduce"}},
          {"reduce_min", check_reduction, plan_reduction<OP_MIN>, {"reduce"}},
          {"softmax", check_f32, plan_normalization, {"normalize"}},
          {"layer_norm", check_layer_norm, plan_normalization, {"normalize"}}};
}

}  // namespace hexrun::gpu
