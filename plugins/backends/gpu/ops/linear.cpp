// A few rows take shaders/linear.comp. Many take the GEMM, for which codes are first unpacked into
// a temporary, a slice of columns at a time.
#include "gpu/ops/linear.hpp"

#include "gpu/ops/block_weights.hpp"
#include "gpu/ops/matmul.hpp"
#include "internal/float16.hpp"

namespace hexrun::gpu {
namespace {

/// Each row reads the weights again, if only from a cache.
constexpr int64_t kMaxFewRows = 8;

// A matrix of floats is a linear layer within these bounds. The shader does not split K among
// workgroups, so it needs enough columns to fill a device.
constexpr int64_t kMinWeights = 1 << 16;
constexpr int64_t kMinColumns = 64;
constexpr int64_t kMaxDepth = 1 << 15;

constexpr size_t kMaxUnpackedBytes = size_t{32} << 20;

/// The weights' layout is known only if no other kind of node reads them.
bool has_large_weights(Node node) {
  const Value weights = base::MatMul(node).b();
  const auto multiplies_by_them = [&](Node user) {
    return is(user, OpKind::kMatMul) && base::MatMul(user).a() != weights;
  };
  return weights.is_constant() && weights.rank() == 2 && weights.type().size() >= kMinWeights &&
         weights.shape()[0] <= kMaxDepth && weights.shape()[1] >= kMinColumns &&
         !weights.is_output() && std::ranges::all_of(weights.users(), multiplies_by_them);
}

/// A model's weights of 16 bits arrive as f32. They go back to 16 bits if that changes none.
int lossless_storage(const TensorView& weights, const Limits& limits) {
  const auto all_survive = [&](auto narrow, auto widen) {
    return std::ranges::all_of(weights.elements<const float>(),
                               [&](float weight) { return widen(narrow(weight)) == weight; });
  };
  if (all_survive(float_to_bf16, bf16_to_float)) {
    return STORAGE_BF16;
  }
  return limits.has(kFp16Storage) && all_survive(float_to_f16, f16_to_float) ? STORAGE_F16
                                                                             : STORAGE_F32;
}

void place_float_weights(FusedOp& fused, WeightLayout& weights, const PlanOptions& options) {
  if (const Value b = base::MatMul(fused.head).b(); !weights.contains(b)) {
    const int storage = options.fp16 ? STORAGE_F16 : lossless_storage(b.load(), options.limits);
    weights.add(b, sdk::row_major(2), storage, Padding::kMatrices);
  }
  place_inputs(fused, weights, options);
}

/// The weights of one layer, as the shaders read them.
struct WeightLines {
  WeightLines(Planner& planner, const FusedOp& fused) {
    if (is(fused.head, OpKind::kMatMul)) {
      view = planner.view(base::MatMul(fused.head).b());
      count = view.shape[0];
    } else {
      blocks.emplace(fused.head);
      view = planner.derived_weight(fused.derived_weights.front());
      count = blocks->of_codes();
    }
  }

  /// Returns some columns of all the lines, with six axes.
  View columns(int64_t first, int64_t how_many) const {
    View whole_vec4s = view.sliced(1, first, 4 * divide_up(how_many, 4));
    whole_vec4s.shape[0] = std::max<int64_t>(whole_vec4s.shape[0], 2);  // This keeps the stride.
    return rearranged(whole_vec4s, {kNew, kNew, kNew, kNew, 0, 1});
  }

  Kernel kernel(std::string_view shader, int64_t rows = 0, double epsilon = 0) const {
    Kernel made(shader,
                LinearParams{.by_rows = divisor_of(rows),
                             .by_lines_per_block = divisor_of(blocks ? blocks->per_block() : 0),
                             .num_lines = static_cast<int>(count),
                             .num_blocks = static_cast<int>(blocks ? blocks->format.blocks() : 0),
                             .epsilon = static_cast<float>(epsilon)});
    if (blocks) {
      made.set("BITS", blocks->format.bits).set("HAS_ZEROS", blocks->has_zeros ? 1 : 0);
    }
    return made;
  }

  View view;
  int64_t count;  ///< This leaves out the lines of scales and of zero points.
  std::optional<BlockLines> blocks;
};

/// The constants of linear.comp. They do not depend on the rows, so a new shape compiles nothing.
struct LinearTile {
  LinearTile(const WeightLines& lines, int64_t columns, bool has_partner, const Limits& limits)
      : threads(limits.max_workgroup_size >= 256 && limits.family != Family::kMali ? 256 : 128) {
    // A narrow tile makes more workgroups, but reads shorter pieces of each line.
    while (threads_n > 2 && 4 * divide_up(columns, 4 * threads_n) < limits.resident_workgroups) {
      threads_n /= 2;
    }
    const int64_t lanes = threads / threads_n;
    const int64_t loads = std::max<int64_t>(loads_in_flight(limits) / (has_partner ? 2 : 1), 1);
    int64_t loads_of_run = run;
    if (lines.blocks) {
      // A longer run shares its scales among more codes, but may leave lanes with none.
      const int64_t quads_per_line = 8 / lines.blocks->format.bits;
      while (run > 1 && (lines.blocks->per_block() % run != 0 || lines.count < 2 * lanes * run ||
                         2 * run * quads_per_line > loads)) {
        run /= 2;
      }
      loads_of_run = run * quads_per_line + 2;
    }
    runs = divide_up(lines.count, run * lanes);
    depth = divide_up(runs, divide_up(runs, std::max<int64_t>(loads / loads_of_run, 1)));
  }

  int64_t threads;
  int64_t threads_n = 16;
  int64_t run = 4;
  int64_t runs;  ///< Each thread has so many.
  int64_t depth;
};

/// Returns the arguments without the last post-op, whose work the shader does with the partner.
ShaderArgs without_gate(ShaderArgs args) {
  args.post_ops.pop_back();
  args.input(operand_slot(--args.num_operands)).reset();
  return args;
}

void dispatch_few_rows(Planner& planner, const FusedOp& fused, ShaderArgs args) {
  const WeightLines lines(planner, fused);
  const int64_t columns = args.result().shape.back();
  const LinearTile tile(lines, columns, fused.partner != nullptr, planner.limits());
  const FusedOp* norm = fused.input_norm.get();
  const bool has_gains = norm != nullptr && !norm->post_ops.operands.empty();
  args = fused.partner ? without_gate(args) : args;
  args.input(SLOT_A) =
      planner.view(norm != nullptr ? base::first_input(norm->head) : rows_of_linear(fused));

  const auto dispatch = [&](ShaderArgs& own) {
    const int64_t rows = count_elements(Dims(own.result().shape).first(kChannel));
    Kernel kernel =
        lines.kernel("linear", rows, norm != nullptr ? base::LayerNorm(norm->head).epsilon() : 0);
    kernel.variant.workgroup_size = static_cast<int>(tile.threads);
    kernel.set("THREADS_N", tile.threads_n).set("RUN", tile.run).set("DEPTH", tile.depth);
    kernel.set("HAS_NORM", norm != nullptr ? 1 : 0).use_subgroups(planner.limits());
    kernel.set("PREFETCHES", planner.limits().family == Family::kNvidia ? 1 : 0);
    own.input(SLOT_B) = lines.columns(0, columns);
    if (has_gains) {
      const View gains = planner.view(norm->post_ops.operands.front());
      own.input(SLOT_GAINS) =
          rearranged(gains, {kNew, kNew, kNew, kNew, kNew, std::ssize(gains.shape) - 1});
      kernel.set("HAS_GAINS", 1);
    }
    if (fused.partner) {
      own.input(SLOT_PARTNER) = WeightLines(planner, *fused.partner).columns(0, columns);
      kernel.set("HAS_PARTNER", 1);
    }
    const int64_t workgroups = rows * divide_up(columns, 4 * tile.threads_n);
    planner.dispatch(kernel, own,
                     {own.result().shape, workgroups, workgroups, 2 * tile.runs * tile.run + 256,
                      (tile.runs * tile.run + 2) * 2 * kAccessCost});
  };
  coalesce_axes(args, {{args.result().shape.size() - 1, kChannel}},
                {kX, kY, kBatch, kGroup, kOuter}, dispatch);
}

/// Returns some columns of the weights as a matrix of floats.
View unpack(Planner& planner, const WeightLines& lines, int64_t first, int64_t columns) {
  const Shape shape{lines.blocks->format.k, 4 * divide_up(columns, 4)};
  const View matrix = planner.temporary(shape, {0, 1}, storage_of(HXR_F32, planner.is_fp16()));
  planner.set_rigid(matrix, true);
  ShaderArgs args(rearranged(matrix, {kNew, kNew, kNew, kNew, 0, 1}));
  args.input(SLOT_B) = lines.columns(first, columns);
  Kernel kernel = lines.kernel("unpack_weights");
  kernel.variant.is_preparation = true;
  planner.dispatch_per_vec4(kernel, args);
  return matrix.sliced(1, 0, columns);
}

/// Returns how many columns are unpacked at once. The slices are of about one size.
int64_t columns_per_slice(const WeightLines& lines, int64_t columns, const Limits& limits) {
  constexpr int64_t kUnit = 128;
  const auto room = static_cast<int64_t>(std::min(kMaxUnpackedBytes, limits.max_binding_bytes) /
                                         (kUnit * sizeof(float)));
  const int64_t units = divide_up(columns, kUnit);
  const int64_t slices = divide_up(units, std::max<int64_t>(room / lines.blocks->format.k, 1));
  return kUnit * divide_up(units, slices);
}

void dispatch_many_rows(Planner& planner, const FusedOp& fused, const ShaderArgs& args) {
  const WeightLines lines(planner, fused);
  const size_t axis = args.result().shape.size() - 1;
  const int64_t columns = args.result().shape[axis];
  const int64_t step = lines.blocks ? columns_per_slice(lines, columns, planner.limits()) : columns;
  for (int64_t first = 0; first < columns; first += step) {
    const int64_t count = std::min(step, columns - first);
    Gemm gemm{.args = args, .has_fixed_weights = true};
    gemm.args.transform_result([&](const View& view) { return view.sliced(axis, first, count); });
    gemm.args.input(SLOT_A) = planner.view(rows_of_linear(fused));
    gemm.args.input(SLOT_B) = lines.blocks ? unpack(planner, lines, first, count) : lines.view;
    dispatch_matmul(planner, gemm);
  }
}

void plan_linear(Planner& planner, const FusedOp& fused) {
  const ShaderArgs args = result_args(planner, fused, sdk::row_major(fused.result.rank()));
  const auto few_rows = [&] {
    if (!fused.is_absorbed) {
      dispatch_few_rows(planner, fused, args);
    }
  };
  planner.dispatch_either(has_few_rows(planner, fused.result), few_rows,
                          [&] { dispatch_many_rows(planner, fused, args); });
}

HeadNeeds needs_of_linear(Node /*head*/) { return {.slots = SLOT_GAINS + 1, .post_ops = 0}; }

}  // namespace

bool is_linear(const FusedOp& fused) {
  return fused.op != nullptr && fused.op->plan == plan_linear;
}

Value rows_of_linear(const FusedOp& fused) { return base::first_input(fused.head); }

bool have_like_weights(const FusedOp& one, const FusedOp& other) {
  const auto format_of = [](Node head) {
    if (const auto op = base::as<base::BlockQuantized>(head)) {
      return Shape{op->codes().shape()[0], op->bits(), op->block(), op->zeros() ? 1 : 0};
    }
    return Shape{base::MatMul(head).b().shape()[1]};
  };
  return format_of(one.head) == format_of(other.head);
}

bool has_few_rows(const Planner& planner, Value value) {
  const Dims shape = planner.shape(value);
  return count_elements(shape.first(shape.size() - 1)) <= kMaxFewRows &&
         !planner.is_refused("linear");
}

Operators linear_operators() {
  return {{.kind = OpKind::kMatMul,
           .check = check_f32,
           .plan = plan_linear,
           .place_weights = place_float_weights,
           .needs = needs_of_linear,
           .matches = has_large_weights},
          {.kind = OpKind::kBlockMatMul,
           .check = check_block_matmul,
           .plan = plan_linear,
           .place_weights = place_block_weights,
           .needs = needs_of_linear}};
}

}  // namespace hexrun::gpu
