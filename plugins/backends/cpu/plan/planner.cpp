#include "cpu/plan/planner.hpp"

#include "cpu/copy/copy.hpp"
#include "cpu/plan/depth_first.hpp"
#include "cpu/runtime/image.hpp"
#include "hexrun/sdk/arena.hpp"

namespace hexrun::cpu {
namespace {

/// Only a concatenation's own parts are written in place. In a chain of concatenations, as DenseNet
/// has, each would otherwise lie in the last and widest, with its pixels far apart.
constexpr int kConcatDepth = 1;

/// An operator that makes nothing must still check its indices, and a cache may be longer in a
/// later run.
bool runs_when_empty(Node node) {
  using enum base::OpKind;
  return node.has_flag(HXR_OP_DATA_SIZED | HXR_OP_TUNED) ||
         is(node, kGather, kGatherNd, kScatterElements, kScatterNd, kUpdateSlice, kCachedAttention);
}

}  // namespace

Planner::Planner(const Machine& machine, const sdk::Graph& graph, sdk::Shapes shapes)
    : machine_(machine),
      shapes_(shapes),
      views_(
          graph.num_values, shapes,
          [this](Value value, const Order& order) {
            return temporary(value.dtype(), shape(value), order);
          },
          kConcatDepth) {
  const auto callers_buffer = [&](Buffer::Kind kind, size_t index, Value value) {
    // No step has a view of an output whose size depends on data.
    const Axes extents = tensor(value).has_shape() ? Axes(shape(value)) : Axes();
    return add_buffer({kind, index, value.dtype()}, extents, row_major(extents.size()));
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    views_.define(graph.inputs[i], callers_buffer(Buffer::kInput, i, graph.inputs[i]));
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    views_.reserve(graph.outputs[i], callers_buffer(Buffer::kOutput, i, graph.outputs[i]));
  }
}

View Planner::add_buffer(Buffer buffer, Dims shape, const Order& order) {
  plan_.buffers.push_back(buffer);
  return View::dense(plan_.buffers.size() - 1, shape, order);
}

// A value that is neither an input nor made by an earlier operation is a constant.
View Planner::view(Value value) {
  if (const std::optional<View>& known = views_.find(value)) {
    return *known;
  }
  return views_.define(value, add_buffer({Buffer::kConstant, value.id(), value.dtype()},
                                         shape(value), row_major(value.rank())));
}

View Planner::contiguous(Value value, const Order& order) {
  View source = view(value);
  if (source.is_contiguous(order.back())) {
    return source;
  }
  const auto [earlier, is_new] = copies_.try_emplace(value.id());
  if (is_new || !earlier->second.is_contiguous(order.back())) {
    earlier->second = copy(source, order);
  }
  return earlier->second;
}

View Planner::dense(Value value) {
  const View source = view(value);
  return source.is_row_major() ? source : copy(source, row_major(value.rank()));
}

std::optional<size_t> Planner::input_index(Value value) const {
  const bool is_input = !value.producer() && !value.is_constant();
  const std::optional<View>& known = views_.find(value);
  return is_input && known ? std::optional(plan_.buffers[known->buffer].index) : std::nullopt;
}

std::optional<size_t> Planner::leave_to_step(Value value) {
  return value.is_output() ? std::optional(plan_.buffers[produce_dense(value).buffer].index)
                           : std::nullopt;
}

View Planner::copy(const View& source, const Order& order) {
  View target = temporary(dtype(source), source.shape, order);
  add_detached_copy(source, target);
  return target;
}

View Planner::temporary(hxr_dtype dtype, Dims shape, const Order& order) {
  return add_buffer({Buffer::kArena, 0, dtype, count_bytes(dtype, shape)}, shape, order);
}

void Planner::reserve_scratch(int64_t bytes) {
  plan_.thread_scratch_bytes =
      std::max(plan_.thread_scratch_bytes, round_up(bytes, kThreadAlignment));
}

void Planner::add_step(const char* kernel, const std::vector<View>& touched, Work work) {
  Step& added =
      plan_.steps.emplace_back(Step{kernel, {nodes_.begin(), nodes_.end()}, std::move(work)});
  added.buffers.resize(touched.size());
  std::ranges::transform(touched, added.buffers.begin(), &View::buffer);
}

void Planner::add_row_step(const char* kernel, std::vector<View> images, RowWorkPointer work,
                           const std::vector<View>& others) {
  add_step(kernel, images, [work](const Frame& frame) { work->run(frame); });
  Step& added = plan_.steps.back();
  std::ranges::transform(others, std::back_inserter(added.buffers), &View::buffer);
  if (images.back().shape.size() == kImageRank) {
    added.row_work = std::move(work);
    added.images = std::move(images);
  }
}

void Planner::add_copy_step(const View& source, const View& target) {
  if (source != target && target.size() > 0) {
    add_row_step("copy", {source, target}, copy_work(kernels(), dtype(source), source, target));
  }
}

void Planner::add_detached_copy(const View& source, const View& target) {
  const size_t steps_before = plan_.steps.size();
  add_copy_step(source, target);
  if (plan_.steps.size() > steps_before) {
    detach_last_step();
  }
}

void Planner::add_operation(const FusedNodes& fused) {
  nodes_ = fused.nodes;
  const std::vector<Value>& outputs = fused.results;
  const bool is_empty =
      std::ranges::all_of(outputs, [&](Value output) { return tensor(output).size() == 0; });
  if (is_empty && !runs_when_empty(nodes_.back())) {
    for (const Value output : outputs) {
      define(output, temporary(output.dtype(), shape(output), row_major(output.rank())));
    }
    return;
  }
  fused.operation(*this);
  for (const Value output : outputs) {
    const auto place = output.is_output() ? views_.destination(output, {}) : std::nullopt;
    if (place) {
      add_detached_copy(view(output), *place);
    }
  }
}

Plan Planner::finish() {
  for (const Step& step : plan_.steps) {
    for (const size_t buffer : step.buffers) {
      plan_.buffers[buffer].is_used = true;
    }
  }
  if (machine_.optimizes) {
    tile_depth_first(plan_, machine_);
  }
  sdk::ArenaPlanner arena;
  for (const Buffer& buffer : plan_.buffers) {
    arena.add(buffer.bytes);
  }
  for (size_t index = 0; index < plan_.steps.size(); ++index) {
    Step& step = plan_.steps[index];
    for (const size_t buffer : step.buffers) {
      if (plan_.buffers[buffer].bytes > 0) {
        arena.use(buffer, index);
      }
    }
    // Plans are cached, so each step lets go of what only planning needed.
    step = {step.kernel, std::move(step.nodes), std::move(step.work)};
  }
  plan_.arena_bytes = arena.plan();
  for (size_t i = 0; i < plan_.buffers.size(); ++i) {
    if (plan_.buffers[i].kind == Buffer::kArena) {
      plan_.buffers[i].index = arena.offset(i);
    }
  }
  return std::move(plan_);
}

}  // namespace hexrun::cpu
