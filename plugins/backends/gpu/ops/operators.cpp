#include "gpu/ops/operators.hpp"

#include <bit>

namespace hexrun::gpu {
namespace {

/// A node takes the first row that suits it, so the rows for integers and for linear layers come
/// before the others.
const Operators& all_operators() {
  static const Operators table = [] {
    Operators all;
    for (const auto family : {integer_elementwise_operators,
                              integer_reduce_operators,
                              linear_operators,
                              attention_operators,
                              block_weights_operators,
                              cached_attention_operators,
                              conv_operators,
                              conv_transpose_operators,
                              gather_operators,
                              matmul_operators,
                              movement_operators,
                              normalize_operators,
                              pool_operators,
                              recurrent_operators,
                              reduce_operators,
                              resample_operators,
                              scan_operators,
                              scatter_operators,
                              top_k_operators,
                              update_slice_operators}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    return all;
  }();
  return table;
}

}  // namespace

const Operator* find_operator(Node node) {
  const OpKind kind = base::op_kind(node);
  const auto found = std::ranges::find_if(all_operators(), [&](const Operator& op) {
    return op.kind == kind && (op.matches == nullptr || op.matches(node));
  });
  return found != all_operators().end() ? &*found : nullptr;
}

bool is_known_operator(OpKind kind) {
  return is_post_op(kind) || std::ranges::count(all_operators(), kind, &Operator::kind) > 0;
}

void check_node(Node node, const Limits& limits) {
  const Operator* op = find_operator(node);
  if (op != nullptr && op->feature) {
    supported_if(limits.has(*op->feature), "the device lacks the feature ",
                 kFeatureNames[std::countr_zero<uint8_t>(*op->feature)]);
  }
  (op != nullptr ? op->check : check_post_op)(node);

  // A tensor whose size is not known yet passes here, and is checked when it is planned.
  std::vector<Value> tensors = data_inputs(node);
  std::ranges::copy(node.outputs(), std::back_inserter(tensors));
  for (const Value tensor : tensors) {
    const int64_t max_size = limits.max_binding_bytes / element_bytes(storage_of(tensor.dtype()));
    supported_if(tensor.type().size() <= max_size, "the device binds at most ",
                 limits.max_binding_bytes, " bytes, and ", tensor.type(), " is larger");
  }
}

void check_f32(Node node) {
  const hxr_dtype dtype = base::first_input(node).dtype();
  supported_if(dtype == HXR_F32, "the shader computes on f32, not ", name_of(dtype));
}

void check_stored(Node node) {
  const hxr_dtype dtype = base::first_input(node).dtype();
  supported_if(is_loaded_as_float(dtype) || is_index_type(dtype),
               "the device holds f32, bool, u8, i8, i32 and i64, not ", name_of(dtype));
}

std::vector<Value> data_inputs(Node node) {
  const uint64_t shape_inputs = node.get()->definition->shape_inputs;
  std::vector<Value> inputs;
  for (size_t index = 0; const Value input : node.inputs()) {
    const bool decides_shapes = ((shape_inputs >> std::min<size_t>(index++, 63)) & 1) != 0;
    if (input && !decides_shapes) {
      inputs.push_back(input);
    }
  }
  return inputs;
}

void place_constants(const std::vector<Value>& values, WeightLayout& weights) {
  for (const Value value : values) {
    if (value && value.is_constant()) {
      weights.add(value, sdk::row_major(value.rank()), storage_of(value.dtype()));
    }
  }
}

void place_inputs(FusedOp& fused, WeightLayout& weights, const PlanOptions& /*options*/) {
  place_constants(data_inputs(fused.head), weights);
}

HeadNeeds usual_needs(Node head) {
  return {.slots = std::max<size_t>(data_inputs(head).size(), 2), .post_ops = 1};
}

ShaderArgs result_args(Planner& planner, const FusedOp& fused, const Order& order) {
  ShaderArgs args(planner.views().produce(fused.result, order));
  for (const Value operand : fused.post_ops.operands) {
    args.input(operand_slot(args.num_operands++)) =
        planner.view(operand).broadcast_to(planner.shape(fused.result));
  }
  args.post_ops = fused.post_ops.steps;
  return args;
}

}  // namespace hexrun::gpu
