#include "narrow_integers.hpp"

#include <utility>

#include "elements.hpp"

namespace hexrun::onnx {
namespace {

constexpr int32_t kUint8Code = 2;
constexpr int32_t kInt8Code = 3;

/// Each output of these has the type of the first input.
constexpr std::array<std::string_view, 13> kMovingOps{
    "Concat", "Expand", "Flatten", "Gather", "Identity",  "Pad",      "Reshape",
    "Slice",  "Split",  "Squeeze", "Tile",   "Transpose", "Unsqueeze"};

/// The results of these depend only on the numbers that they read.
constexpr std::array<std::string_view, 4> kReadingOps{"Cast", "DequantizeLinear", "Shape", "Size"};

}  // namespace

std::optional<NarrowType> NarrowType::of(int64_t code) {
  switch (code) {
    case 21:
    case 22:
      return NarrowType{4, code == 22};
    case 25:
    case 26:
      return NarrowType{2, code == 26};
    default:
      return std::nullopt;
  }
}

sdk::Value NarrowIntegers::add_constant(const TensorProto& tensor, const std::string& name,
                                        const hxr_source& source, sdk::Builder builder) {
  const NarrowType type = NarrowType::of(tensor.data_type).value();
  TensorProto packed = tensor;
  packed.data_type = kUint8Code;
  packed.dims = {(static_cast<int64_t>(count_bytes(HXR_U8, tensor.dims)) * type.bits + 7) / 8};
  const sdk::Value bytes = builder.constant(Elements(packed, source).view());
  const char* output_name = name.c_str();
  const sdk::Value unpacked = builder.node(
      {.op = "unpack_integers",
       .inputs = {bytes},
       .attributes = {{"bits", type.bits}, {"signed", type.is_signed}, {"shape", tensor.dims}},
       .domain = "onnx",
       .name = output_name,
       .output_names = &output_name})[0];
  entries_[unpacked.get()] = {type, bytes, tensor.dims};
  return unpacked;
}

sdk::Values NarrowIntegers::add_node(sdk::NodeSpec spec, sdk::Builder builder) {
  const std::string_view op = spec.op;
  const std::string_view domain = spec.domain;
  const bool is_known_domain = domain == "onnx" || domain == "com.microsoft";
  const Entry* first = find(spec.inputs, 0);
  if (is_known_domain && op == "QuantizeLinear") {
    return add_quantize(std::move(spec), builder);
  }
  if (is_known_domain && first != nullptr && op == "GatherBlockQuantized") {
    return add_block_gather(std::move(spec), builder);
  }
  if (is_known_domain && first != nullptr && std::ranges::count(kMovingOps, op) > 0) {
    sdk::Values outputs = builder.node(spec);
    for (const sdk::Value output : outputs) {
      entries_[output.get()] = {first->type};
    }
    return outputs;
  }
  if (!is_known_domain || std::ranges::count(kReadingOps, op) == 0) {
    refuse(spec.inputs, "as an input of this operator");
  }
  return builder.node(spec);
}

void NarrowIntegers::refuse(const sdk::Values& values, std::string_view use) const {
  for (size_t i = 0; i < values.size(); ++i) {
    if (const Entry* entry = find(values, i)) {
      fail(HXR_ERROR_UNSUPPORTED, "a tensor of ", entry->type.name(), " is not implemented ", use);
    }
  }
}

const NarrowIntegers::Entry* NarrowIntegers::find(const sdk::Values& values, size_t index) const {
  const auto found = index < values.size() ? entries_.find(values[index].get()) : entries_.end();
  return found != entries_.end() ? &found->second : nullptr;
}

/// Saturates to 8 bits, and then to the narrow type.
sdk::Values NarrowIntegers::add_quantize(sdk::NodeSpec spec, sdk::Builder builder) {
  const Entry* zero = find(spec.inputs, 2);
  std::optional<NarrowType> type = zero != nullptr ? std::optional(zero->type) : std::nullopt;
  for (sdk::Attribute& attribute : spec.attributes) {
    const Shape* code = std::get_if<Shape>(&attribute.content());
    if (attribute.name() != "output_dtype" || code == nullptr || code->size() != 1) {
      continue;
    }
    if (const std::optional<NarrowType> named = NarrowType::of(code->front())) {
      type = named;
      attribute = {"output_dtype", named->is_signed ? kInt8Code : kUint8Code};
    }
  }
  if (!type) {
    return builder.node(spec);
  }
  require(spec.num_outputs == 1, "the node must have one output, but has ", spec.num_outputs);
  const char* const* output_names = std::exchange(spec.output_names, nullptr);
  const auto bound = [&](int8_t number) {
    return builder.constant({type->is_signed ? HXR_I8 : HXR_U8, {}, &number});
  };
  const int least = type->is_signed ? -(1 << (type->bits - 1)) : 0;
  const sdk::Value wide = builder.node(spec)[0];
  const sdk::Value raised = builder.node(
      {.op = "max", .inputs = {wide, bound(static_cast<int8_t>(least))}, .name = spec.name})[0];
  sdk::Values outputs =
      builder.node({.op = "min",
                    .inputs = {raised, bound(static_cast<int8_t>(least + (1 << type->bits) - 1))},
                    .name = spec.name,
                    .output_names = output_names});
  entries_[outputs[0].get()] = {*type};
  return outputs;
}

/// The operator gets the table's bytes, so that it can leave them packed.
sdk::Values NarrowIntegers::add_block_gather(sdk::NodeSpec spec, sdk::Builder builder) const {
  const Entry& table = *find(spec.inputs, 0);
  supported_if(table.bytes && table.type.bits == 4, "a table of ", table.type.name(),
               " is not implemented, unless it is an initializer of 4 bits");
  spec.inputs[0] = table.bytes;
  spec.attributes.emplace_back("packed_shape", table.shape);
  spec.attributes.emplace_back("packed_signed", table.type.is_signed);
  return builder.node(spec);
}

}  // namespace hexrun::onnx
