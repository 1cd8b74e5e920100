// A few rows take shaders/linear.comp. Many take the GEMM, for which codes are first unpacked into
// a temporary, a slice of columns at a time.
#include "gpu/ops/linear.hpp"

#include <numeric>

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
int lossless_storage(const std::vector<Value>& matrices, const Limits& limits) {
  bool fits_bf16 = true;
  bool fits_f16 = limits.has(kFp16Storage);
  for (size_t i = 0; i < matrices.size() && (fits_bf16 || fits_f16); ++i) {
    const sdk::Constant weights = matrices[i].load();
    const auto all_survive = [&](auto narrow, auto widen) {
      return std::ranges::all_of(weights.elements<const float>(),
                                 [&](float weight) { return widen(narrow(weight)) == weight; });
    };
    fits_bf16 = fits_bf16 && all_survive(float_to_bf16, bf16_to_float);
    const bool is_settled = fits_bf16 && i + 1 == matrices.size();
    fits_f16 = fits_f16 && !is_settled && all_survive(float_to_f16, f16_to_float);
  }
  if (fits_bf16) {
    return STORAGE_BF16;
  }
  return fits_f16 ? STORAGE_F16 : STORAGE_F32;
}

int64_t columns_of(const std::vector<LinearPart>& parts) {
  return std::transform_reduce(parts.begin(), parts.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&LinearPart::columns));
}

/// The biases of a merged layer, if any part has one, are its second derived weight.
void place_biases(FusedOp& fused, WeightLayout& weights) {
  if (std::ranges::none_of(fused.parts, [](const LinearPart& part) { return bool{part.bias}; })) {
    return;
  }
  const auto pack = [parts = fused.parts](std::byte* packed) {
    auto* next = reinterpret_cast<float*>(packed);
    for (const LinearPart& part : parts) {
      next = part.bias ? std::ranges::copy(part.bias.load().to_vector<float>(), next).out
                       : std::fill_n(next, part.columns(), 0.0F);
    }
  };
  fused.derived_weights.push_back(
      weights.add_derived(Shape{columns_of(fused.parts)}, STORAGE_F32, pack));
}

void place_float_weights(FusedOp& fused, WeightLayout& weights, const PlanOptions& options) {
  std::vector<Value> matrices;
  for (const Node head : heads_of(fused)) {
    matrices.push_back(base::MatMul(head).b());
  }
  if (!weights.contains(matrices.front())) {
    const int storage = options.fp16 ? STORAGE_F16 : lossless_storage(matrices, options.limits);
    if (fused.parts.empty()) {
      weights.add(matrices.front(), sdk::row_major(2), storage, Padding::kMatrices);
    } else {
      fused.derived_weights = {weights.add_side_by_side(matrices, storage)};
    }
  }
  place_biases(fused, weights);
  place_constants({rows_of_linear(fused)}, weights);
}

void place_code_weights(FusedOp& fused, WeightLayout& weights, const PlanOptions& /*options*/) {
  fused.derived_weights = {place_block_weights(heads_of(fused), weights)};
  place_biases(fused, weights);
  place_constants({rows_of_linear(fused)}, weights);
}

/// The weights of one layer, as the shaders read them.
struct WeightLines {
  WeightLines(Planner& planner, const FusedOp& fused) {
    if (is(fused.head, OpKind::kMatMul)) {
      view = fused.parts.empty() ? planner.view(base::MatMul(fused.head).b())
                                 : planner.derived_weight(fused.derived_weights.front());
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

/// The result of each part is some columns of one tensor.
ShaderArgs merged_result_args(Planner& planner, const FusedOp& fused) {
  const size_t axis = fused.result.rank() - 1;
  Axes shape = planner.shape(fused.result);
  shape[axis] = columns_of(fused.parts);
  const View whole =
      planner.temporary(shape, sdk::row_major(axis + 1), storage_of(HXR_F32, planner.is_fp16()));
  planner.set_rigid(whole, true);
  for (int64_t first = 0; const LinearPart& part : fused.parts) {
    planner.views().define(part.result, whole.sliced(axis, first, part.columns()));
    first += part.columns();
  }
  ShaderArgs args(whole);
  if (fused.derived_weights.size() > 1) {
    args.prepend_post_op({OP_ADD},
                         planner.derived_weight(fused.derived_weights[1]).broadcast_to(shape));
  }
  return args;
}

void plan_linear(Planner& planner, const FusedOp& fused) {
  const ShaderArgs args = fused.parts.empty()
                              ? result_args(planner, fused, sdk::row_major(fused.result.rank()))
                              : merged_result_args(planner, fused);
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

std::vector<Node> heads_of(const FusedOp& fused) {
  std::vector<Node> heads(std::max<size_t>(fused.parts.size(), 1), fused.head);
  std::ranges::transform(fused.parts, heads.begin(), &LinearPart::head);
  return heads;
}

Shape code_format_of(Node head) {
  const auto op = base::as<base::BlockQuantized>(head);
  return op ? Shape{op->bits(), op->block(), op->zeros() ? 1 : 0} : Shape();
}

bool has_own_weights(Node head) {
  return !is(head, OpKind::kMatMul) || base::MatMul(head).b().only_user();
}

size_t most_weight_bytes(Node head) {
  const int64_t lines =
      is(head, OpKind::kMatMul) ? base::MatMul(head).b().shape()[0] + 3 : BlockLines(head).total();
  return aligned(lines * head.output().shape().back() * sizeof(int32_t));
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
           .place_weights = place_code_weights,
           .needs = needs_of_linear}};
}

}  // namespace hexrun::gpu
