// The planner's memory: where each tensor lies, and which bytes are uploaded and downloaded.
#include "gpu/plan/planner.hpp"

namespace hexrun::gpu {
namespace {

/// The arena counts time in dispatches, from 1. The uploads come before them all, and the downloads
/// after them all.
constexpr size_t kUploadStep = 0;
constexpr size_t kDownloadStep = SIZE_MAX - 1;

/// Whether the value's innermost extent in this order is the same multiple of 4 at every shape.
bool has_rigid_rows(Value value, const Order& order) {
  return !has_open_extents(value) ||
         (is_known(value.shape()[order.back()]) && value.shape()[order.back()] % 4 == 0);
}

}  // namespace

bool has_open_extents(Value value) { return !all_known(value.shape()); }

Planner::Planner(const sdk::Graph& graph, const WeightLayout& weights, const PlanOptions& options,
                 sdk::Shapes shapes, const PlanHints& hints)
    : graph_(graph),
      weights_(weights),
      options_(options),
      shapes_(shapes),
      hints_(hints),
      views_(graph.num_values, shapes, std::bind_front(&Planner::allocate_result, this),
             options.fuse ? sdk::ViewPlanner::kMaxConcatDepth : 0) {
  for (size_t index = 0; const Value input : graph.inputs) {
    input_indices_.emplace(input.id(), index++);
  }
}

Plan Planner::finish() && {
  fused_op_.reset();
  std::set<std::optional<size_t>> presents;
  for (const Plan::Step& step : plan_.steps) {
    presents.insert(step.present.begin(), step.present.end());
  }
  for (size_t index = 0; index < graph_.outputs.size(); ++index) {
    if (!presents.contains(index)) {
      is_open_ = has_open_extents(graph_.outputs[index]);
      download_output(index, graph_.outputs[index]);
    }
  }
  if (!params_.empty()) {
    const View params = upload_table(std::move(params_));
    mark_used(params, kDownloadStep);
    plan_.params = params.buffer;
  }
  std::ranges::copy_if(spares_, std::back_inserter(plan_.spare_variants),
                       [&](const Variant& spare) { return !variant_indices_.contains(spare); });
  plan_.arena_bytes = arena_.plan();
  for (size_t index = 0; index < plan_.allocations.size(); ++index) {
    plan_.allocations[index].offset += arena_.offset(index);
  }
  return std::move(plan_);
}

// A constant or an input gets its view when it is first read.
View Planner::view(Value value) {
  if (const std::optional<View>& known = views_.find(value)) {
    return *known;
  }
  if (value.is_constant()) {
    return views_.define(value, view_of(weights_.at(value)));
  }
  const Order order = sdk::row_major(value.rank());
  const View input = temporary(shape(value), order, storage_of(value.dtype()));
  set_rigid(input, has_rigid_rows(value, order));
  if (input.size() > 0) {
    plan_.inputs.push_back({input_indices_.at(value.id()), transfer(input, kUploadStep)});
  }
  return views_.define(value, input);
}

View Planner::view_of(const Weight& weight) {
  supported_if(weight.bytes <= limits().max_binding_bytes, "packed weights of ", Dims(weight.shape),
               " take ", weight.bytes, " bytes, and the device binds at most ",
               limits().max_binding_bytes);
  plan_.allocations.push_back({weight.storage, weight.bytes, weight.offset, weight.block});
  return weight.view(arena_.add(0));
}

View Planner::temporary(Dims shape, const Order& order, int storage) {
  const size_t bytes = aligned(std::max<size_t>(count_elements(shape) * element_bytes(storage), 1));
  supported_if(bytes <= limits().max_binding_bytes || is_rehearsing_, "a tensor of ", shape,
               " takes ", bytes, " bytes, and the device binds at most ",
               limits().max_binding_bytes);
  plan_.allocations.push_back({.storage = storage, .bytes = bytes, .is_rigid = !is_open_});
  return View::dense(arena_.add(bytes), shape, order);
}

View Planner::upload_table(base::Table<int32_t> words) {
  const View table = temporary(Shape{std::ssize(words)}, {0}, STORAGE_I32);
  plan_.tables.push_back({transfer(table, kUploadStep), std::move(words)});
  return table;
}

void Planner::check_after_run(const View& findings, Node node, std::function<void(Dims)> verify) {
  plan_.index_checks.push_back({transfer(findings, kDownloadStep), node, std::move(verify)});
}

std::optional<size_t> Planner::input_index(Value value) const {
  const auto found = value ? input_indices_.find(value.id()) : input_indices_.end();
  return found != input_indices_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<size_t> Planner::output_index(Value value) const {
  const size_t index = std::ranges::find(graph_.outputs, value) - graph_.outputs.begin();
  return index < graph_.outputs.size() ? std::optional(index) : std::nullopt;
}

size_t Planner::late_allocation(size_t late_buffer, int storage) {
  plan_.allocations.push_back({.storage = storage, .bytes = 0, .late_buffer = late_buffer});
  return arena_.add(0);
}

// An output is computed in fp32, so that it is not rounded on its way out.
View Planner::allocate_result(Value value, const Order& order) {
  const bool as_fp16 = options_.fp16 && !value.is_output() && !fp32_results_.contains(value.id());
  const View result = temporary(shape(value), order, storage_of(value.dtype(), as_fp16));
  set_rigid(result, has_rigid_rows(value, order));
  return result;
}

// The caller gets dense, row-major elements, so any other layout or storage is copied first.
void Planner::download_output(size_t index, Value value) {
  const View computed = view(value);
  if (computed.size() == 0) {
    return;
  }
  View dense = computed;
  if (!computed.is_row_major() || storage(computed) == STORAGE_F16) {
    const Order row_major = sdk::row_major(computed.shape.size());
    dense = temporary(computed.shape, row_major, storage_of(value.dtype()));
    copy(computed, dense);
  }
  plan_.outputs.push_back({index, transfer(dense, kDownloadStep)});
}

Transfer Planner::transfer(const View& dense, size_t step) {
  const size_t element = element_bytes(storage(dense));
  const Transfer made{.allocation = dense.buffer,
                      .offset = dense.offset * element,
                      .bytes = dense.size() * element,
                      .staging_offset = plan_.staging_bytes};
  plan_.staging_bytes += aligned(made.bytes);
  mark_used(dense, step);
  return made;
}

void Planner::mark_used(const View& view, size_t step) {
  if (!plan_.allocations[view.buffer].weight_block) {
    arena_.use(view.buffer, step);
  }
}

}  // namespace hexrun::gpu
