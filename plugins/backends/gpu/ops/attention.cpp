// Attention. shaders/attention.comp fuses it, if a block of its heads fits in shared memory.
// Otherwise it is two matmuls and a softmax, with the scores in memory.
#include "gpu/ops/attention.hpp"

#include <bit>

#include "gpu/ops/matmul.hpp"
#include "gpu/ops/operators.hpp"
#include "gpu/ops/row_reduction.hpp"

namespace hexrun::gpu {
namespace {

/// The running sums are plain, so they would lose accuracy over more keys than this.
constexpr int64_t kMaxFusedKeys = 1 << 14;

View swapped_last_axes(const View& view) {
  Axes axes = sdk::row_major(view.shape.size());
  std::swap(axes[axes.size() - 2], axes.back());
  return view.permuted(axes);
}

/// The views have six axes, as attention.comp wants them.
Candidate fused_candidate(Planner& planner, const ShaderArgs& args, const AttentionBlock& block,
                          float scale) {
  const int64_t queries = args.result().shape[kX];
  const int64_t keys = args.input(SLOT_B)->shape[kX];
  Kernel kernel("attention",
                AttentionParams{static_cast<int>(queries), static_cast<int>(keys), scale});
  block.specialize(kernel, planner.limits());
  kernel.set("HAS_MASK", args.has_own(SLOT_D) ? 1 : 0);
  if (args.has_own(SLOT_D)) {
    kernel.set("WIDTH_3", 1);  // The mask is read one element at a time.
  }

  Workload workload{.extents = args.result().shape};
  workload.extents[kX] = divide_up(queries, block.queries());
  workload.extents[kChannel] = 1;
  workload.items = workload.workgroups = count_elements(workload.extents);
  workload.iterations = block.iterations(keys);
  workload.cost = block.cost(keys);

  // A smaller block stages the keys more often, and a larger one may leave threads with no query.
  const double cost = static_cast<double>(workload.extents[kX] * (block.queries() + 8));
  return {kernel.variant.label, kernel.variant.label, cost,
          [&planner, args, kernel, workload] { planner.dispatch(kernel, args, workload); }};
}

void dispatch_fused(Planner& planner, ShaderArgs args, std::span<const AttentionBlock> blocks,
                    float scale) {
  const size_t rank = args.result().shape.size();
  args.input(SLOT_B) = swapped_last_axes(*args.input(SLOT_B));
  coalesce_axes(args, {{rank - 2, kX}, {rank - 1, kChannel}}, {kY, kBatch, kGroup, kOuter},
                [&](ShaderArgs& own) {
                  std::vector<Candidate> candidates;
                  for (const AttentionBlock& block : blocks) {
                    candidates.push_back(fused_candidate(planner, own, block, scale));
                  }
                  planner.choose(text("attention ", planner.is_fp16(), Dims(own.result().shape),
                                      Dims(own.input(SLOT_B)->shape)),
                                 candidates);
                });
}

void dispatch_unfused(Planner& planner, const ShaderArgs& args, const Axes& scores_shape,
                      const std::optional<View>& mask, float scale) {
  const Order row_major = sdk::row_major(scores_shape.size());
  Gemm scores{.args = ShaderArgs(planner.temporary(scores_shape, row_major, STORAGE_F32))};
  scores.args.input(SLOT_A) = args.input(SLOT_A);
  scores.args.input(SLOT_B) = args.input(SLOT_B);
  if (mask) {
    scores.args.prepend_post_op({OP_ADD}, mask);
  }
  scores.args.prepend_post_op({.opcode = OP_MUL, .alpha = scale});
  dispatch_matmul(planner, scores);

  ShaderArgs softmax(planner.temporary(scores_shape, row_major, STORAGE_F32));
  softmax.input(SLOT_A) = scores.args.result();
  dispatch_rows_along(planner, {Kernel("normalize").set("MODE", MODE_SOFTMAX)}, softmax,
                      scores_shape.size() - 1);

  Gemm outputs{.args = args};
  outputs.args.input(SLOT_A) = softmax.result();
  outputs.args.input(SLOT_B) = std::exchange(outputs.args.input(SLOT_C), std::nullopt);
  dispatch_matmul(planner, outputs);
}

void plan_attention(Planner& planner, const FusedOp& fused) {
  const base::Attention attention(fused.head);
  ShaderArgs args = result_args(planner, fused, attention_order(fused.result));
  const View values = planner.view(attention.values());
  const int64_t head_size = planner.shape(attention.queries()).back();
  const int64_t keys = values.shape[values.shape.size() - 2];
  planner.set_rigid(args.result(), planner.is_rigid(args.result()) || planner.is_rigid(values));

  // A mask may broadcast the queries and the keys, as well as the batch.
  const auto with_last_axes = [&](int64_t rows, int64_t columns) {
    Axes shape = args.result().shape;
    shape[shape.size() - 2] = rows;
    shape.back() = columns;
    return shape;
  };
  const int64_t queries = args.result().shape[args.result().shape.size() - 2];
  args.input(SLOT_A) =
      planner.view(attention.queries()).broadcast_to(with_last_axes(queries, head_size));
  args.input(SLOT_B) = planner.view(attention.keys()).broadcast_to(with_last_axes(head_size, keys));
  args.input(SLOT_C) = broadcast_batch(values, args.result().shape);
  std::optional<View> mask;
  if (attention.mask()) {
    mask = planner.view(attention.mask()).broadcast_to(with_last_axes(queries, keys));
  }

  const auto scale = static_cast<float>(attention.scale());
  const std::vector<AttentionBlock> blocks =
      attention_blocks(head_size, values.shape.back(), planner.limits());
  if (blocks.empty() || head_size == 0 || keys == 0 || keys > kMaxFusedKeys) {
    dispatch_unfused(planner, args, with_last_axes(queries, keys), mask, scale);
    return;
  }
  if (mask) {
    args.input(SLOT_D) = mask;
  }
  dispatch_fused(planner, args, blocks, scale);
}

}  // namespace

size_t AttentionBlock::shared_bytes() const {
  const int64_t pitch = std::max(head_vec4s, lanes) | 1;
  return 16 * (threads + (queries() + keys) * pitch + queries() / 4 * (keys + 1));
}

int64_t AttentionBlock::iterations(int64_t num_keys) const {
  return divide_up(num_keys, keys) * (3 * head_vec4s + 48);
}

int64_t AttentionBlock::cost(int64_t num_keys) const {
  return num_keys * 16 * (head_vec4s + lanes) / lanes * 2;
}

void AttentionBlock::specialize(Kernel& kernel, const Limits& limits) const {
  kernel.variant.label = text(kernel.variant.shader, "_", queries());
  kernel.variant.workgroup_size = static_cast<int>(threads);
  kernel.set("LANES", lanes).set("HEAD_VEC4S", head_vec4s).set("KEYS_PER_BLOCK", keys);
  // Subgroups have a fixed size, at which a thread of Intel's would have too few registers.
  if (limits.family != Family::kIntel) {
    kernel.use_subgroups(limits);
  }
}

std::vector<AttentionBlock> attention_blocks(int64_t head_size, int64_t value_size,
                                             const Limits& limits) {
  const auto lanes = std::max<int64_t>(std::bit_ceil<uint64_t>(divide_up(value_size, 4)), 8);
  const int64_t keys = std::min<int64_t>(32, lanes * (limits.family == Family::kMali ? 1 : 4));
  std::vector<AttentionBlock> blocks;
  for (const int64_t threads : {256, 128, 64}) {
    const AttentionBlock block{threads, lanes, divide_up(head_size, 4), keys};
    if (block.lanes <= block.keys && threads <= limits.max_workgroup_size &&
        block.shared_bytes() <= limits.max_shared_bytes) {
      blocks.push_back(block);
    }
  }
  return blocks;
}

Order attention_order(Value result) {
  return result.rank() == 4 && !result.is_output() ? Order{0, 2, 1, 3}
                                                   : sdk::row_major(result.rank());
}

Operators attention_operators() { return {{OpKind::kAttention, check_f32, plan_attention}}; }

}  // namespace hexrun::gpu
