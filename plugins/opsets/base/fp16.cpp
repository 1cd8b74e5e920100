#include "fp16.hpp"

#include <deque>

#include "convert.hpp"

namespace hexrun::base {
namespace {

/// A call's tensors, with an f32 stand-in for each one of 16-bit floats.
class Widened {
 public:
  explicit Widened(std::span<const hxr_tensor* const> given) : tensors(given.begin(), given.end()) {
    for (const hxr_tensor*& tensor : tensors) {
      if (tensor != nullptr && is_16_bit_float(tensor->dtype)) {
        const TensorView narrow = *tensor;
        const float* room = elements_.emplace_back(sdk::allocate<float>(narrow.size())).get();
        tensor = &pairs.emplace_back(narrow, TensorView(HXR_F32, narrow.shape(), room)).second;
      }
    }
  }

  std::vector<const hxr_tensor*> tensors;
  std::deque<std::pair<TensorView, TensorView>> pairs;  ///< Each tensor and its stand-in.

 private:
  std::vector<sdk::HostMemory<float>> elements_;
};

struct WideCall : hxr_call {
  const hxr_call* outer;
};

void run_in_f32(const std::function<void(Node, Call)>& run, Node node, const hxr_call& call) {
  const Widened inputs({call.inputs, call.num_inputs});
  const Widened outputs({call.outputs, call.num_outputs});
  const auto allocate = [](const hxr_call* self, size_t index, const hxr_tensor* type,
                           const hxr_tensor** output) {
    const hxr_call* outer = static_cast<const WideCall*>(self)->outer;
    return outer->allocate_output(outer, index, type, output);
  };
  const WideCall wide{{sizeof(hxr_call), call.num_inputs, inputs.tensors.data(), call.num_outputs,
                       outputs.tensors.data(), allocate},
                      &call};
  for (const auto& [narrow, widened] : inputs.pairs) {
    convert_elements(narrow, widened);
  }
  run(node, Call(&wide));
  for (const auto& [narrow, widened] : outputs.pairs) {
    convert_elements(widened, narrow);
  }
}

bool holds_fp16(Value value) { return value && is_16_bit_float(value.dtype()); }

}  // namespace

Ops with_fp16(Ops ops) {
  for (Op& op : ops) {
    if (op.run && (op.flags & HXR_OP_READS_ONLY_SHAPES) == 0) {
      op.run = [run = op.run](Node node, Call call) {
        const hxr_node& plain = *node.get();
        if (std::any_of(plain.inputs, plain.inputs + plain.num_inputs, holds_fp16)) {
          run_in_f32(run, node, *call.get());
        } else {
          run(node, call);
        }
      };
    }
  }
  return ops;
}

// A model's own cast to 16 bits still rounds, since only `narrow` is looked through. A tensor that
// is only moved, as a KV cache is, keeps its type.
Values widen(Node node, Builder builder) {
  Values inputs = node.inputs();
  std::vector<sdk::Operand> caches;
  if (const auto attention = as<CachedAttention>(node); attention && attention->past_keys()) {
    caches = {attention->past_keys(), attention->past_values()};
  }
  for (const sdk::Operand& cache : caches) {
    inputs[cache.index()] = {};
  }
  const auto is_narrowed = [](Value value) {
    return value && is(value.producer(), OpKind::kNarrow);
  };
  const bool only_moves =
      node.get()->definition->moved_inputs != 0 || ShapeOf::matches(node) || Scatter::matches(node);
  if (std::ranges::none_of(inputs, only_moves ? +is_narrowed : holds_fp16) ||
      is(node, OpKind::kCast, OpKind::kBitCast)) {
    return {};
  }
  for (Value& input : inputs) {
    if (holds_fp16(input)) {
      input =
          is_narrowed(input) ? Value(Cast(input.producer()).x()) : Term(builder, input).as(HXR_F32);
    }
  }
  for (const sdk::Operand& cache : caches) {
    inputs[cache.index()] = cache;
  }
  Values results = builder.copy(node, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].dtype() != node.output(i).dtype()) {
      results[i] = builder.op("narrow", {results[i]}, {{"to", node.output(i).dtype()}});
    }
  }
  return results;
}

Ops narrowing_ops() {
  const auto infer = [](Node node, Inputs inputs) {
    const auto to = Cast(node).to();
    require(inputs[0].dtype == HXR_F32 && is_16_bit_float(to),
            "narrow must go from f32 to f16 or bf16, but goes from ", inputs[0], " to type ", to);
    return Types{{to, inputs[0].copy_shape()}};
  };
  const auto lower = [](Node node, Builder builder) {
    return Values{builder.op("cast", node.inputs(), {{"to", node.integer("to")}})};
  };
  return {{.name = op_name(OpKind::kNarrow),
           .attributes = "to",
           .flags = HXR_OP_CONVERTS,
           .infer = infer,
           .lower = lower}};
}

}  // namespace hexrun::base
