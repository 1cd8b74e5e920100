#include "gpu/plan/planner.hpp"

#include <cstring>

#include "gpu/ops/operators.hpp"
#include "gpu/runtime/device.hpp"

namespace hexrun::gpu {
namespace {

/// For the arena, the copies come before the first launch and after the last.
constexpr size_t kBeforeAll = 0;
constexpr size_t kAfterAll = SIZE_MAX - 1;

/// Beyond these a concatenation copies its parts, which bounds the stack and the time to plan.
constexpr int kDeepestConcatenation = 256;
constexpr size_t kWidestConcatenation = 4096;

/// A run can be stopped after each busy workgroup has done about this many turns, which should take
/// a GPU some milliseconds. Starting and finishing a thread counts for a few.
constexpr int64_t kTurnsBetweenChecks = 1 << 15;
constexpr int64_t kLeastTurns = 8;

Index index_of(const Axes& list) {
  const auto at = [&](Axis axis) { return static_cast<int>(list[axis]); };
  return {at(kOuter), at(kGroup), at(kImage), at(kY), at(kX), at(kChannel)};
}

}  // namespace

Index extents_of(const View& view) { return index_of(view.shape); }

int64_t count_quads(const View& view) {
  return count_elements(Dims(view.shape).first(kChannel)) * divide_up(view.shape[kChannel], 4);
}

Planner::Planner(const Program& program, sdk::Shapes shapes)
    : program_(program), shapes_(shapes), views_(program.graph.num_values) {
  for (size_t index = 0; const Value input : program.graph.inputs) {
    input_indices_.emplace(input.id(), index++);
  }
}

const Limits& Planner::limits() const { return program_.device.limits; }

Plan Planner::plan() && {
  for (const Unit& unit : program_.units) {
    unit_ = &unit;
    in_context([&] { plan_unit(unit); }, "node '", unit.nodes[0]->name, "'");
  }
  unit_ = nullptr;
  for (size_t index = 0; index < program_.graph.outputs.size(); ++index) {
    plan_output(index, program_.graph.outputs[index]);
  }
  if (!tasks_.empty()) {
    plan_.tasks = table(std::move(tasks_)).buffer;
    arena_.use(plan_.tasks, kAfterAll);
  }
  plan_.arena_bytes = arena_.plan();
  for (size_t store = 0; store < plan_.stores.size(); ++store) {
    plan_.stores[store].offset += arena_.offset(store);
  }
  return std::move(plan_);
}

// Only the shapes tell whether the chain broadcasts the head's result to a larger one.
void Planner::plan_unit(const Unit& unit) {
  if (unit.kind == nullptr) {
    plan_chain(unit);
  } else if (std::ranges::equal(shape(unit.start), shape(unit.result))) {
    unit.kind->plan(*this, unit);
  } else {
    unit.kind->plan(*this, {.kind = unit.kind,
                            .head = unit.head,
                            .fill = unit.fill,
                            .start = unit.start,
                            .result = unit.start});
    plan_chain(unit);
  }
}

// The result is laid out as its largest operand is.
void Planner::plan_chain(const Unit& unit) {
  const Dims target = shape(unit.result);
  View largest = view(unit.start);
  for (const Value value : unit.chain.operands) {
    largest = view(value).size() > largest.size() ? view(value) : largest;
  }
  const bool follows = !unit.result.is_output() && std::ranges::equal(largest.shape, target);
  Work work = begin(unit, follows ? largest.order() : sdk::row_major(target.size()));
  work.input(SLOT_A) = view(unit.start).broadcast_to(target);
  launch_elementwise("map", work);
}

void Planner::plan_output(size_t index, Value value) {
  View dense = view(value);
  if (dense.size() == 0) {
    return;
  }
  if (!dense.is_row_major() || storage(dense) == STORED_F16) {
    dense = temporary(dense.shape, sdk::row_major(dense.shape.size()), storage_of(value.dtype()));
    copy(view(value), dense);
  }
  plan_.outputs.push_back({index, transfer(dense, kAfterAll)});
}

View Planner::view(Value value) {
  std::optional<View>& known = views_[value.id()];
  if (known) {
    return *known;
  }
  if (value.is_constant()) {
    const auto& [request, region] = program_.weights.at(value);
    plan_.stores.push_back({request.storage, region.bytes, region.offset, region.buffer});
    return *(known = View::dense(arena_.add(0), shape(value), request.order));
  }
  known = temporary(shape(value), sdk::row_major(value.rank()), storage_of(value.dtype()));
  if (known->size() > 0) {
    plan_.inputs.push_back({input_indices_.at(value.id()), transfer(*known, kBeforeAll)});
  }
  return *known;
}

View Planner::place(Value value, const Order& order, int depth) {
  std::optional<View>& known = views_[value.id()];
  if (!known && program_.device.config.fuse && !value.is_output() &&
      depth < kDeepestConcatenation) {
    known = part_of_concatenation(value, order, depth);
  }
  if (!known) {
    known = temporary(shape(value), order,
                      storage_of(value.dtype(), program_.device.config.f16 && !value.is_output()));
  }
  return *known;
}

std::optional<View> Planner::part_of_concatenation(Value value, const Order& order, int depth) {
  const auto users = value.users();
  const auto found = std::ranges::find_if(users, [](Node user) { return user.is("concat"); });
  if (found == users.end() || Node(*found).num_inputs() > kWidestConcatenation) {
    return std::nullopt;
  }
  const Node concat = *found;
  const size_t axis = concat.integer("axis");
  int64_t first = 0;
  for (size_t i = 0; concat.input(i) != value; ++i) {
    first += shape(concat.input(i))[axis];
  }
  const View part =
      place(concat.output(), order, depth + 1).sliced(axis, first, shape(value)[axis]);
  return part.follows(order) ? std::optional(part) : std::nullopt;
}

View Planner::temporary(Dims shape, const Order& order, int storage) {
  const size_t bytes =
      aligned(std::max<size_t>(count_elements(shape) * bytes_of_element(storage), 1));
  if (bytes > limits().binding_bytes) {
    fail(HXR_ERROR_MEMORY, "a tensor of ", shape, " takes ", bytes,
         " bytes, and the device binds at most ", limits().binding_bytes);
  }
  plan_.stores.push_back({storage, bytes});
  return View::dense(arena_.add(bytes), shape, order);
}

View Planner::table(base::Table<int32_t> words) {
  const View view = temporary(Shape{std::ssize(words)}, {0}, STORED_I32);
  plan_.tables.push_back({transfer(view, kBeforeAll), std::move(words)});
  return view;
}

Transfer Planner::transfer(const View& dense, size_t step) {
  const size_t element = bytes_of_element(storage(dense));
  const Transfer made{dense.buffer, dense.offset * element, dense.size() * element,
                      plan_.staging_bytes};
  plan_.staging_bytes += aligned(made.bytes);
  if (plan_.stores[dense.buffer].weights == nullptr) {
    arena_.use(dense.buffer, step);
  }
  return made;
}

void Planner::check_after_run(const View& indices, Node node, int64_t extent,
                              bool from_start_only) {
  plan_.checks.push_back({transfer(indices, kAfterAll), node, extent, from_start_only});
}

Work Planner::begin(const Unit& unit, const Order& order) {
  Work work(place(unit.result, order));
  int slot = SLOT_CHAIN;
  for (const Value value : unit.chain.operands) {
    work.input(slot++) = view(value).broadcast_to(shape(unit.result));
  }
  std::ranges::copy(unit.chain.instructions, work.task.chain);
  work.task.chain_length = static_cast<int>(unit.chain.instructions.size());
  return work;
}

Operand Planner::operand(const View& view, int64_t extra_step) const {
  Axes strides = view.strides;
  int64_t misalignment = view.offset | view.shape[kChannel] | extra_step;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    strides[axis] = view.shape[axis] > 1 ? strides[axis] : 0;
    misalignment |= axis != kChannel ? strides[axis] : 0;
  }
  return {.strides = index_of(strides),
          .offset = static_cast<int>(view.offset),
          .channels = static_cast<int>(view.shape[kChannel]),
          .storage = storage(view),
          .is_vector = strides[kChannel] == 1 && misalignment % 4 == 0 ? 1 : 0};
}

void Planner::launch(std::string_view kernel, Work& work, int64_t items, int64_t groups,
                     int64_t turns) {
  constexpr int64_t kMostIndexed = 1 << 30;
  if (items == 0) {
    return;
  }
  const auto is_too_long = [](const std::optional<View>& view) {
    return view && std::ranges::max(view->shape) > kMostIndexed;
  };
  if (divide_up(groups, limits().groups[0]) > limits().groups[1] ||
      groups * THREADS > kMostIndexed || turns > limits().loop_turns ||
      std::ranges::any_of(work.views, is_too_long)) {
    fail(HXR_ERROR_DEVICE, "it is more work than one dispatch of '", kernel, "' can do here");
  }
  work.task.items = static_cast<int>(items);
  const int64_t waves = std::max<int64_t>(kTurnsBetweenChecks / (turns + kLeastTurns), 1);
  const int64_t share = divide_up(groups, divide_up(groups, waves * limits().busy_groups));
  for (int64_t first = 0; first < groups; first += share) {
    work.task.first_group = static_cast<int>(first);
    dispatch(kernel, work, std::min(share, groups - first), turns + kLeastTurns);
  }
}

// A grid of several rows may have a few groups too many. They only repeat the next dispatch's work.
void Planner::dispatch(std::string_view kernel, Work& work, int64_t groups, int64_t turns) {
  const int64_t down = divide_up(groups, limits().groups[0]);
  Launch& made = plan_.launches.emplace_back(Launch{kernel, unit_});
  made.groups = {static_cast<uint32_t>(divide_up(groups, down)), static_cast<uint32_t>(down)};
  made.may_wait = unchecked_turns_ >= kTurnsBetweenChecks * limits().busy_groups;
  unchecked_turns_ = (made.may_wait ? 0 : unchecked_turns_) + groups * turns;
  for (size_t i = 0; i < work.views.size(); ++i) {
    if (const std::optional<View>& view = work.views[i]) {
      (i == 0 ? work.task.result : work.task.inputs[i - 1]) =
          operand(*view, i == 1 + SLOT_A ? work.extra_step : 0);
      made.stores[i] = view->buffer;
      if (plan_.stores[view->buffer].weights == nullptr) {
        arena_.use(view->buffer, plan_.launches.size());
      }
    }
  }
  const size_t start = tasks_.size();
  tasks_.resize(start + aligned(sizeof(Task)) / sizeof(int32_t));
  std::memcpy(&tasks_[start], &work.task, sizeof(Task));
}

void Planner::launch_quads(std::string_view kernel, Work& work, int64_t turns) {
  work.task.extents = extents_of(work.result());
  const int64_t quads = count_quads(work.result());
  launch(kernel, work, quads, divide_up(quads, THREADS), turns);
}

void Planner::launch_elementwise(std::string_view kernel, const Work& work) {
  fold(work, {}, {kChannel, kX, kY, kImage, kGroup, kOuter},
       [&](Work& one) { launch_quads(kernel, one); });
}

void Planner::copy(const View& from, const View& to) {
  Work work(to);
  work.input(SLOT_A) = from;
  launch_elementwise(storage(to) >= STORED_I32 ? "copy_integers" : "map", work);
}

View Planner::densified(const View& view) {
  if (view.is_row_major()) {
    return view;
  }
  const View dense = temporary(view.shape, sdk::row_major(view.shape.size()), storage(view));
  copy(view, dense);
  return dense;
}

}  // namespace hexrun::gpu
