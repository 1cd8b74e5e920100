#include "cpu/plan/planner.hpp"

#include "cpu/compute/copy.hpp"
#include "cpu/compute/image.hpp"
#include "cpu/plan/bands.hpp"
#include "hexrun/sdk/arena.hpp"

namespace hexrun::cpu {
namespace {

Node first_concatenation(Value value) {
  for (const Node user : value.users()) {
    if (user.is("concat")) {
      return user;
    }
  }
  return {};
}

}  // namespace

Planner::Planner(const Machine& machine, const sdk::Graph& graph, sdk::Shapes shapes)
    : machine_(machine),
      shapes_(shapes),
      views_(graph.num_values),
      copies_(graph.num_values),
      places_(graph.num_values) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Dims dims = shape(graph.inputs[i]);
    define(graph.inputs[i],
           add_buffer({Buffer::kInput, i, graph.inputs[i].dtype()}, dims, row_major(dims.size())));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Dims dims = shape(graph.outputs[i]);
    places_[graph.outputs[i].id()] =
        add_buffer({Buffer::kOutput, i, graph.outputs[i].dtype()}, dims, row_major(dims.size()));
  }
}

View Planner::add_buffer(Buffer buffer, Dims shape, const Order& order) {
  plan_.buffers.push_back(buffer);
  return View::dense(plan_.buffers.size() - 1, shape, order);
}

View Planner::view(Value value) {
  std::optional<View>& known = views_[value.id()];
  if (!known) {
    known = add_buffer({Buffer::kConstant, value.id(), value.dtype()}, shape(value),
                       row_major(value.rank()));
  }
  return *known;
}

View Planner::contiguous(Value value, const Order& order) {
  View source = view(value);
  if (source.is_contiguous(order.back())) {
    return source;
  }
  std::optional<View>& earlier = copies_[value.id()];
  if (!earlier || !earlier->is_contiguous(order.back())) {
    earlier = copy(source, order);
  }
  return *earlier;
}

View Planner::dense(Value value) {
  const View source = view(value);
  return source.is_row_major() ? source : copy(source, row_major(value.rank()));
}

View Planner::copy(const View& source, const Order& order) {
  View target = temporary(source.shape, order, plan_.buffers[source.buffer].dtype);
  copy_into(source, target);
  return target;
}

void Planner::copy_into(const View& source, const View& target) {
  const size_t before = plan_.steps.size();
  copy_step(source, target);
  if (plan_.steps.size() > before) {
    detach_step();
  }
}

void Planner::copy_step(const View& source, const View& target) {
  if (source != target && target.size() > 0) {
    row_step("copy", {source, target},
             copy_pass(kernels(), plan_.buffers[source.buffer].dtype, source, target));
  }
}

View Planner::temporary(Dims shape, const Order& order, hxr_dtype dtype) {
  return add_buffer({Buffer::kScratch, 0, dtype, count_bytes(dtype, shape)}, shape, order);
}

View Planner::temporary_for(Value value, const Order& order) {
  return temporary(shape(value), order, value.dtype());
}

void Planner::need_scratch(int64_t floats) {
  constexpr int64_t kTwoCacheLines = 32;  // Lines are fetched in pairs.
  plan_.worker_floats =
      std::max(plan_.worker_floats, divide_up(floats, kTwoCacheLines) * kTwoCacheLines);
}

/// The first part that asks decides the layout of a concatenation.
std::optional<View> Planner::final_place(Value value, const Order& order) {
  const Node concat = first_concatenation(value);
  if (places_[value.id()] || !concat) {
    return places_[value.id()];
  }
  // Only a concatenation's own parts go into it, so a long chain of them is not walked.
  const Value whole = concat.output();
  if (!places_[whole.id()]) {
    places_[whole.id()] = temporary_for(whole, order);
  }
  const size_t axis = concat.integer("axis");
  auto& starts = part_starts_[concat.get()];
  if (starts.empty()) {
    int64_t next = 0;
    for (const Value part : concat.inputs()) {
      starts.emplace(part.id(), next);
      next += shape(part)[axis];
    }
  }
  return places_[whole.id()]->sliced(axis, starts.at(value.id()), shape(value)[axis]);
}

View Planner::produce(Value value, const Order& order) {
  const std::optional<View> place = final_place(value, order);
  define(value, place && place->follows(order) ? *place : temporary_for(value, order));
  return view(value);
}

View Planner::produce_anywhere(Value value, const Order& order) {
  const std::optional<View> place = final_place(value, order);
  define(value, place ? *place : temporary_for(value, order));
  return view(value);
}

View Planner::produce_dense(Value value) {
  const Order order = row_major(value.rank());
  const std::optional<View> place = final_place(value, order);
  define(value, place && place->is_row_major() ? *place : temporary_for(value, order));
  return view(value);
}

void Planner::step(const char* kernel, const std::vector<View>& touched, Work work) {
  Step& added =
      plan_.steps.emplace_back(Step{kernel, {nodes_.begin(), nodes_.end()}, std::move(work)});
  added.buffers.resize(touched.size());
  std::ranges::transform(touched, added.buffers.begin(), &View::buffer);
}

void Planner::row_step(const char* kernel, std::vector<View> images, RowPassPointer pass,
                       const std::vector<View>& others) {
  step(kernel, images, [pass](const Frame& frame) { pass->run(frame); });
  Step& added = plan_.steps.back();
  std::ranges::transform(others, std::back_inserter(added.buffers), &View::buffer);
  if (images.back().shape.size() == kImageRank) {
    added.pass = std::move(pass);
    added.images = std::move(images);
  }
}

Plan Planner::finish() {
  if (fuses()) {
    fuse_bands(plan_, machine_);
  }
  sdk::ArenaPlanner arena;
  std::ranges::for_each(plan_.buffers, [&](const Buffer& buffer) { arena.add(buffer.bytes); });
  for (size_t index = 0; index < plan_.steps.size(); ++index) {
    Step& step = plan_.steps[index];
    for (const size_t buffer : step.buffers) {
      if (plan_.buffers[buffer].bytes > 0) {
        arena.use(buffer, index);
      }
    }
    step = {step.kernel, std::move(step.nodes), std::move(step.work)};
  }
  plan_.arena_bytes = arena.plan();
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].kind == Buffer::kScratch) {
      plan_.buffers[i].index = arena.offset(i);
    }
  }
  return std::move(plan_);
}

void Planner::add_operation(std::span<const hxr_node* const> nodes,
                            const std::function<void(Planner&)>& plan) {
  nodes_ = nodes;
  const std::vector<Value> outputs = Node(nodes.back()).outputs();
  // A gather that makes nothing must still check its indices.
  if (!Node(nodes.back()).is("gather") &&
      std::ranges::all_of(outputs, [&](Value output) { return tensor(output).size() == 0; })) {
    for (const Value output : outputs) {
      define(output, temporary_for(output, row_major(output.rank())));
    }
    return;
  }
  plan(*this);
  for (const Value output : outputs) {
    if (const std::optional<View>& place = places_[output.id()]; place && output.is_output()) {
      copy_into(view(output), *place);
    }
  }
}

}  // namespace hexrun::cpu
