// `cached_attention`. One dispatch appends the new tokens to the cache. A prompt then takes
// attend_prompt.comp, and a few tokens take attend_token.comp and merge_splits.comp.
//
// Nothing here depends on the length of the past, or on the shape of a mask that the host holds.
// Those reach the shaders through the table of plan/step_table.hpp.
#include <bit>
#include <cmath>

#include "gpu/ops/attention.hpp"
#include "gpu/ops/operators.hpp"
#include "gpu/plan/step_table.hpp"

namespace hexrun::gpu {
namespace {

using base::CachedAttention;

/// With more queries than this, it pays to share the keys among them in shared memory.
constexpr int64_t kMaxTokenQueries = 4;

/// The threads of attend_token.comp, and so the keys of each of its tiles.
constexpr int64_t kTileKeys = 128;

constexpr int64_t kMaxSplits = 32;
constexpr int64_t kMaxValueSize = 256;
constexpr int64_t kMaxHeadSize = 512;

/// Long work is cut into dispatches as if the past had at least this many tokens.
constexpr int64_t kUsualPast = 4096;

void check_sizes(int64_t head_size, int64_t value_size) {
  supported_if(head_size != 0 && head_size <= kMaxHeadSize && value_size <= kMaxValueSize,
               "the shaders take keys of 1 to ", kMaxHeadSize, " channels, and values of up to ",
               kMaxValueSize);
}

void check_cached_attention(Node node) {
  check_f32(node);
  const CachedAttention op(node);
  check_sizes(op.keys().shape()[3], op.values().shape()[3]);
  if (op.has_cache()) {
    supported_if(op.present_keys().users().empty() && op.present_values().users().empty(),
                 "the cache has a layout of its own, so no other node can read the present");
  }
  for (const Value past : {op.past_keys(), op.past_values()}) {
    supported_if(!past || !(past.producer() || past.is_constant()),
                 "the cache has a layout of its own, so the past must be an input of the model");
  }
}

void place_operands(FusedOp& fused, WeightLayout& weights, const PlanOptions& /*options*/) {
  const CachedAttention op(fused.head);
  place_constants({op.queries(), op.keys(), op.values(), op.mask(), op.cosines(), op.sines()},
                  weights);
  if (op.starts() && op.starts().is_constant()) {
    fused.constant_starts = op.starts().load().to_vector<int64_t>();
  }
}

/// Gives [batch, heads, tokens, channels] the shaders' six axes.
View with_six_axes(const View& view) { return rearranged(view, {kNew, kNew, 0, 1, 2, 3}); }

class CachedAttentionPlanner {
 public:
  CachedAttentionPlanner(Planner& planner, const FusedOp& fused)
      : planner_(planner),
        op_(fused.head),
        queries_(with_six_axes(
            planner.view(op_.queries()).broadcast_to(shape_against(op_.queries(), op_.output())))),
        result_(
            with_six_axes(planner.views().produce(fused.result, attention_order(fused.result)))),
        step_(describe_step(fused)),
        steps_(with_six_axes(View::dense(planner.late_allocation(kTableBuffer, STORAGE_I32),
                                         Shape{1, 1, 1, 4}, sdk::row_major(4)))),
        cache_(with_six_axes(place_cache())),
        params_(common_params()) {}

  void plan() && {
    check_sizes(step_.layout.sizes[kKeys], step_.layout.sizes[kValues]);
    dispatch_append();
    const std::optional<AttentionBlock> block = prompt_block();
    const auto as_prompt = [&] { dispatch_prompt(*block); };
    const auto as_tokens = [&] { dispatch_tokens(); };
    if (block) {
      planner_.dispatch_either(queries_.shape[kX] > kMaxTokenQueries, as_prompt, as_tokens);
    } else {
      as_tokens();
    }
    planner_.add_step(std::move(step_));
  }

 private:
  /// `other` may be null.
  Shape shape_against(Value value, Value other) const {
    return base::broadcast_tokens(planner_.shape(value), planner_.shape(other ? other : value));
  }

  Plan::Step describe_step(const FusedOp& fused) const {
    const Shape keys = shape_against(op_.keys(), op_.cosines());
    const Dims values = planner_.shape(op_.values());
    const int64_t batch = queries_.shape[kBatch];
    supported_if(
        !op_.has_cache() || (keys[0] == batch && values[0] == batch && keys[1] == values[1]),
        "the shaders do not broadcast a cache, but K is ", keys, ", V is ", values,
        " and the batch is ", batch);
    Plan::Step step{
        .node = op_,
        .layout = {.dtype = op_.past_keys() ? op_.past_keys().dtype() : HXR_F32,
                   .batch = batch,
                   .heads = std::max(keys[1], values[1]),
                   .sizes = {keys[3], values[3]}},
        .new_tokens = keys[2],
        .record = end_of_records(planner_.steps()),
        .has_cache = op_.has_cache(),
        .has_short_mask = op_.short_mask(),
        .is_mask_only_rule = !op_.causal() && op_.window() == 0 && !op_.starts(),
        .mask = planner_.input_index(op_.mask()),
        .starts = planner_.input_index(op_.starts()),
        .length = planner_.input_index(op_.length()),
        .past = {planner_.input_index(op_.past_keys()), planner_.input_index(op_.past_values())},
        .constant_starts = fused.constant_starts};
    if (op_.has_cache()) {
      step.present = {planner_.output_index(op_.present_keys()),
                      planner_.output_index(op_.present_values())};
    }
    if (op_.starts()) {
      supported_if(step.starts || op_.starts().is_constant(),
                   "the host must know where the new tokens start, but the device computes that");
      step.constant_length =
          step.length ? Shape() : Shape{std::llround(*fused.scalar(op_.length()))};
    }
    return step;
  }

  /// A node with no cache gathers its keys and its values in the arena, in the same layout.
  View place_cache() {
    const CacheLayout& layout = step_.layout;
    if (!op_.has_cache()) {
      const View shape = layout.view(0, step_.new_tokens);
      const View cache = planner_.temporary(shape.shape, sdk::row_major(4), STORAGE_F32);
      planner_.set_rigid(cache, true);
      return layout.view(cache.buffer, step_.new_tokens);
    }
    // An axis of one token would lose its stride.
    const size_t index = kFirstCacheBuffer + planner_.steps().size();
    return layout.view(planner_.late_allocation(index, STORAGE_F32), 2);
  }

  bool has_device_mask() const { return op_.mask() && !step_.mask; }

  CachedAttentionParams common_params() const {
    const auto count = [](int64_t tokens) {
      return static_cast<int>(std::min<int64_t>(tokens, ANY_TOKENS));
    };
    const bool is_mask_short = has_device_mask() && op_.short_mask();
    return {.record = static_cast<int>(step_.record),
            .num_queries = count(queries_.shape[kX]),
            .num_new_keys = count(step_.new_tokens),
            .group_size = count(queries_.shape[kY] / std::max<int64_t>(step_.layout.heads, 1)),
            .lookbehind = op_.window() > 0 ? count(op_.window() - 1) : ANY_TOKENS,
            .lookahead = op_.causal() ? 0 : ANY_TOKENS,
            .mask_keys = is_mask_short ? count(planner_.shape(op_.mask())[3]) : ANY_TOKENS,
            .rotary_width = op_.cosines() ? count(planner_.shape(op_.cosines())[3]) : 0,
            .key_pitch = count(step_.layout.start_of(kValues)),
            .scale = static_cast<float>(op_.scale()),
            .softcap = static_cast<float>(op_.softcap())};
  }

  /// Makes the kernel turn A as it loads it.
  void add_rotary(Kernel& kernel, ShaderArgs& args) {
    if (params_.rotary_width > 0) {
      kernel.set("ROTARY", op_.interleaved() ? ROTARY_INTERLEAVED : ROTARY_HALVES);
      args.input(SLOT_COSINES) = with_six_axes(planner_.view(op_.cosines()));
      args.input(SLOT_SINES) = with_six_axes(planner_.view(op_.sines()));
    }
  }

  void dispatch_append() {
    Kernel kernel("cache_append", params_);
    kernel.variant.is_preparation = true;
    if (const hxr_dtype dtype = step_.layout.dtype; dtype != HXR_F32) {
      kernel.set("ROUNDING", dtype == HXR_F16 ? ROUND_TO_F16 : ROUND_TO_BF16);
    }
    ShaderArgs args(cache_);
    args.input(SLOT_A) = with_six_axes(planner_.view(op_.keys()));
    args.input(SLOT_B) = with_six_axes(planner_.view(op_.values()));
    args.input(SLOT_STEPS) = steps_;
    add_rotary(kernel, args);
    Axes extents = cache_.shape;
    extents[kX] = step_.new_tokens;
    const int64_t vec4s = count_vec4s(extents);
    planner_.dispatch(kernel, args,
                      {extents, vec4s, divide_up(vec4s, kernel.variant.workgroup_size)});
  }

  /// Returns the arguments with which the kernel scores the keys of the cache.
  ShaderArgs scoring_args(Kernel& kernel, const View& result) {
    ShaderArgs args(result);
    args.input(SLOT_A) = queries_;
    args.input(SLOT_CACHE) = cache_;
    args.input(SLOT_STEPS) = steps_;
    add_rotary(kernel, args);
    if (has_device_mask()) {
      args.input(SLOT_MASK) = with_six_axes(planner_.view(op_.mask()));
      kernel.set("MASK", op_.mask().dtype() == HXR_BOOL ? MASK_BOOLEANS : MASK_NUMBERS);
      kernel.set("WIDTH_5", 1);  // The mask is read one element at a time.
    }
    kernel.set("HAS_SOFTCAP", op_.softcap() != 0 ? 1 : 0);
    return args;
  }

  int64_t expected_keys() const {
    const int64_t past = op_.past_keys() ? planner_.shape(op_.past_keys())[2] : 0;
    return step_.new_tokens + (op_.past_keys() ? std::max(past, kUsualPast) : 0);
  }

  /// A software driver ends a thread's loops after some number of iterations.
  void limit_tokens(int64_t keys, int64_t iterations) {
    const int64_t rounds = std::min<int64_t>(planner_.limits().max_loop_iterations / iterations,
                                             ANY_TOKENS / 2 / keys);
    if (!planner_.is_rehearsing()) {
      step_.max_tokens = rounds * keys;
    }
  }

  /// Blocks of 128 threads are small enough for a short prompt to fill the device.
  std::optional<AttentionBlock> prompt_block() const {
    const Limits& limits = planner_.limits();
    const auto& [key_size, value_size] = step_.layout.sizes;
    for (const AttentionBlock& block : attention_blocks(key_size, value_size, limits)) {
      const size_t sights = block.queries() * 4 * sizeof(int32_t);
      if (block.threads <= 128 && block.shared_bytes() + sights <= limits.max_shared_bytes &&
          !planner_.is_refused(text("attend_prompt_", block.queries()))) {
        return block;
      }
    }
    return std::nullopt;
  }

  void dispatch_prompt(const AttentionBlock& block) {
    Kernel kernel("attend_prompt", params_);
    block.specialize(kernel, planner_.limits());
    kernel.set("GUARD", static_cast<int>(op_.guard()));
    const ShaderArgs args = scoring_args(kernel, result_);
    Workload workload{.extents = result_.shape, .cost = block.cost(expected_keys())};
    workload.extents[kX] = divide_up(queries_.shape[kX], block.queries());
    workload.extents[kChannel] = std::min<int64_t>(workload.extents[kChannel], 1);
    workload.items = workload.workgroups = count_elements(workload.extents);
    limit_tokens(block.keys, block.iterations(block.keys));
    planner_.dispatch(kernel, args, workload);
  }

  void dispatch_tokens() {
    const CacheLayout& layout = step_.layout;
    Workload workload{.extents = result_.shape};
    workload.extents[kY] = layout.heads * divide_up(params_.group_size, 4);
    workload.extents[kChannel] = std::min<int64_t>(workload.extents[kChannel], 1);
    const int64_t unsplit = std::max<int64_t>(count_elements(workload.extents), 1);
    const int64_t most = op_.past_keys() ? kMaxSplits : divide_up(step_.new_tokens, kTileKeys);
    const int64_t splits = std::max<int64_t>(
        std::min({divide_up(planner_.limits().resident_workgroups, unsplit), most, kMaxSplits}), 1);
    workload.extents[kGroup] = splits;
    workload.items = workload.workgroups = count_elements(workload.extents);
    const int64_t vec4s = layout.channels() / 4;
    workload.cost = divide_up(expected_keys(), kTileKeys * splits) * vec4s * kAccessCost;
    limit_tokens(kTileKeys * splits, 2 * vec4s + 32);

    Axes shape = result_.shape;
    shape[kGroup] = splits;
    shape[kChannel] = layout.padded_size(kValues) + 4;
    const View partials = planner_.temporary(shape, sdk::row_major(kNumAxes), STORAGE_F32);
    planner_.set_rigid(partials, true);
    CachedAttentionParams params = params_;
    params.num_splits = static_cast<int>(splits);

    const int64_t depth = loads_in_flight(planner_.limits());
    const auto lanes = std::max<int64_t>(std::bit_ceil<uint64_t>(shape[kChannel] / 4 - 1), 8);
    Kernel attend("attend_token", params);
    attend.set("LANES", lanes).set("HEAD_VEC4S", layout.padded_size(kKeys) / 4);
    attend.set("DEPTH", std::min(depth, lanes));
    if (planner_.limits().family != Family::kIntel) {
      attend.use_subgroups(planner_.limits());
    }
    const ShaderArgs args = scoring_args(attend, partials);
    planner_.dispatch(attend, args, workload);

    Kernel merge("merge_splits", params);
    merge.set("GUARD", static_cast<int>(op_.guard())).set("DEPTH", std::min<int64_t>(depth, 8));
    ShaderArgs merge_args(result_);
    merge_args.input(SLOT_A) = partials;
    merge_args.input(SLOT_STEPS) = steps_;
    planner_.dispatch_per_vec4(merge, merge_args, 2 * splits);
  }

  Planner& planner_;
  const CachedAttention op_;
  const View queries_;
  const View result_;
  Plan::Step step_;
  const View steps_;
  const View cache_;
  const CachedAttentionParams params_;
};

void plan_cached_attention(Planner& planner, const FusedOp& fused) {
  CachedAttentionPlanner(planner, fused).plan();
}

}  // namespace

Operators cached_attention_operators() {
  return {{.kind = OpKind::kCachedAttention,
           .check = check_cached_attention,
           .plan = plan_cached_attention,
           .takes_post_ops = false,
           .place_weights = place_operands}};
}

}  // namespace hexrun::gpu
