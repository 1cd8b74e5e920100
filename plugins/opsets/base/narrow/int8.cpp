#include "narrow/int8.hpp"

#include <map>

#include "hexrun/base/int8.hpp"
#include "hexrun/base/term.hpp"

namespace hexrun::base {
namespace {

constexpr std::string_view kOwnAttributes =
    " input_scales input_zeros weight_scales weight_zeros output_scale output_zero output_type "
    "bounds ";

bool has_form(OpKind kind) {
  constexpr std::array kKinds{OpKind::kConv,        OpKind::kMatMul,     OpKind::kAdd,
                              OpKind::kSub,         OpKind::kMul,        OpKind::kMax,
                              OpKind::kMin,         OpKind::kActivation, OpKind::kMaxPool,
                              OpKind::kAveragePool, OpKind::kReduceMean, OpKind::kConcat,
                              OpKind::kSoftmax,     OpKind::kResize};
  return std::ranges::count(kKinds, kind) > 0;
}

/// The rows of `base`, by name. The op set lives as long as the plugin.
std::map<std::string_view, const Op*>& base_rows() {
  static std::map<std::string_view, const Op*> rows;
  return rows;
}

bool is_byte(hxr_dtype dtype) { return dtype == HXR_I8 || dtype == HXR_U8; }

/// The node's operands as the `base` operator would have them.
class RealInputs {
 public:
  RealInputs(const Int8& op, Inputs inputs) {
    const bool is_linear = Linear::matches(op.as_base());
    const size_t data = op.num_data() + (is_linear ? 1 : 0);
    require(op.ints("input_zeros").size() == op.num_data() && op.floats("bounds").size() == 2 &&
                op.num_data() > 0 && data <= inputs.size(),
            "the quantisations do not match the operands");
    types_.resize(MatMul::matches(op.as_base()) ? 2 : inputs.size());
    for (size_t i = 0; i < types_.size(); ++i) {
      types_[i] = inputs.has(i) ? inputs[i] : TensorView();
      require(i >= data || is_byte(types_[i].dtype), "input ", i, " must hold i8 or u8");
      types_[i].dtype = i < data ? HXR_F32 : types_[i].dtype;
      pointers_.push_back(inputs.has(i) ? &types_[i] : nullptr);
      partial_ |= i < 64 && inputs.is_partial(i) ? uint64_t{1} << i : 0;
    }
  }

  Inputs get() const { return {pointers_.data(), pointers_.size(), partial_}; }

 private:
  std::vector<TensorView> types_;
  std::vector<const hxr_tensor*> pointers_;
  uint64_t partial_ = 0;
};

Types infer_int8(Node node, Inputs inputs) {
  const Int8 op(node);
  Types types = base_rows().at(node.op())->infer(op.as_base(), RealInputs(op, inputs).get());
  if (Linear::matches(op.as_base())) {
    const int64_t channels =
        MatMul::matches(op.as_base()) ? types[0].shape.back() : types[0].shape[1];
    require(std::ssize(op.weight_scales()) == channels && std::ssize(op.weight_zeros()) == channels,
            "the weights need a scale and a zero point for each of the ", channels, " channels");
  }
  types[0].dtype = static_cast<hxr_dtype>(node.integer("output_type"));
  require(is_byte(types[0].dtype), "the output must hold i8 or u8");
  return types;
}

Cost int8_cost(Node node, Inputs inputs, const TensorView& output) {
  const Int8 op(node);
  return base_rows().at(node.op())->cost(op.as_base(), RealInputs(op, inputs).get(),
                                         {HXR_F32, output.shape()});
}

Value real_weights(const Int8& op, Builder builder) {
  const Value weights = op.input(1);
  Shape shape(weights.rank(), 1);
  (MatMul::matches(op.as_base()) ? shape.back() : shape.front()) = std::ssize(op.weight_scales());
  const Term scales(builder, builder.constant({HXR_F64, shape, op.weight_scales().data()}));
  const Term zeros(builder, builder.constant({HXR_I64, shape, op.weight_zeros().data()}));
  return builder.op("dequantize", {weights, scales.as(HXR_F32), zeros.as(weights.dtype())});
}

Values lower_int8(Node node, Builder builder) {
  const Int8 op(node);
  const auto convert = [&](const char* name, Value x, sdk::Quantization grid, hxr_dtype dtype) {
    return builder.op(name,
                      {x, builder.scalar(grid.scale, HXR_F32), builder.scalar(grid.zero, dtype)});
  };
  Values inputs = node.inputs();
  for (size_t i = 0; i < op.num_data(); ++i) {
    inputs[i] = convert("dequantize", inputs[i], op.input_quantization(i), inputs[i].dtype());
  }
  if (Linear::matches(op.as_base())) {
    inputs[1] = real_weights(op, builder);
  }
  const bool is_matmul = MatMul::matches(op.as_base());
  inputs.resize(is_matmul ? 2 : inputs.size());
  Value y = builder.op(node.get()->op, inputs, attributes_but(node, kOwnAttributes));
  if (is_matmul && op.bias()) {
    y = builder.op("add", {y, op.bias()});
  }
  if (const ClampBounds bounds = op.bounds(); bounds != ClampBounds()) {
    y = builder.op("clamp", {y}, {{"min", bounds.min}, {"max", bounds.max}});
  }
  return {convert("quantize", y, op.output_quantization(), node.output().dtype())};
}

}  // namespace

bool has_int8_form(Node node) { return has_form(op_kind(node)); }

sdk::Attributes attributes_but(Node node, std::string_view names) {
  sdk::Attributes kept;
  for (const hxr_attribute* attribute : node.attributes()) {
    const char* name = attribute->name;
    if (names.find(text(" ", name, " ")) != std::string_view::npos) {
      continue;
    }
    if (attribute->kind == HXR_ATTRIBUTE_INTS) {
      kept.emplace_back(name, node.ints(name));
    } else if (attribute->kind == HXR_ATTRIBUTE_FLOATS) {
      kept.emplace_back(name, std::vector(node.floats(name).begin(), node.floats(name).end()));
    } else {
      kept.emplace_back(name, node.string(name));
    }
  }
  return kept;
}

Ops int8_ops(const hxr_op_set& base) {
  static std::deque<std::string> attribute_lists;
  Ops ops;
  for (const hxr_op* definition : std::span(base.ops, base.num_ops)) {
    const OpKind kind = op_kind("base", definition->name);
    if (!has_form(kind)) {
      continue;
    }
    const Op& row = *(base_rows()[definition->name] = static_cast<const Op*>(definition->context));
    std::string& names = attribute_lists.emplace_back(text(row.attributes, kOwnAttributes));
    names = names.substr(names.find_first_not_of(' '));
    names.pop_back();
    ops.push_back({.name = row.name,
                   .inputs = kind == OpKind::kMatMul ? sdk::Arity(2, 3) : row.inputs,
                   .attributes = names.c_str(),
                   .flags = row.flags & HXR_OP_HAS_MACS,
                   .shape_inputs = row.shape_inputs,
                   .infer = infer_int8,
                   .lower = lower_int8,
                   .cost = row.cost != nullptr ? int8_cost : nullptr});
  }
  return ops;
}

}  // namespace hexrun::base
