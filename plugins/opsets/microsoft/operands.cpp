#include "operands.hpp"

namespace hexrun::microsoft {

Term onnx_op(Builder builder, const char* op, Values inputs, Attributes attributes,
             int32_t version) {
  return {builder,
          builder.node({op, std::move(inputs), std::move(attributes), 1, "onnx", version})[0]};
}

Values lower_as_onnx(Node node, Builder builder) {
  return {onnx_op(builder, node.get()->op, node.inputs(), attributes_except(node, {}))};
}

Attributes attributes_except(Node node, std::initializer_list<std::string_view> left_out) {
  Attributes copies;
  for (const hxr_attribute* attribute : node.attributes()) {
    const char* name = attribute->name;
    if (std::ranges::count(left_out, name) > 0) {
      continue;
    }
    if (attribute->kind == HXR_ATTRIBUTE_STRINGS) {
      copies.emplace_back(
          name, std::vector<std::string>(node.strings(name).begin(), node.strings(name).end()));
    } else if (attribute->kind == HXR_ATTRIBUTE_FLOATS) {
      copies.emplace_back(name,
                          std::vector<double>(node.floats(name).begin(), node.floats(name).end()));
    } else {
      copies.emplace_back(name, node.ints(name));
    }
  }
  return copies;
}

Term input_of_rank(Node node, Builder builder, size_t index, std::string_view name, int64_t rank) {
  const Value input = node.input(index);
  require(static_cast<bool>(input), "input '", name, "' is needed, but is left out");
  require(input.rank() == rank, "input '", name, "' must have rank ", rank, ", but is ",
          input.type());
  return {builder, input};
}

void require_shape(Value value, std::string_view name, const Shape& shape) {
  require(may_match(value.shape(), shape), "input '", name, "' must have the shape ", shape,
          ", but is ", value.type());
}

int64_t positive_attribute(Node node, std::string_view name) {
  const int64_t count = node.integer(name);
  require(count > 0 && count <= INT32_MAX, "attribute '", name, "' must be from 1 to ", INT32_MAX,
          ", but is ", count);
  return count;
}

Term plus_bias(const Term& x, Node node, size_t index, std::string_view name) {
  const Value bias = node.input(index);
  if (!bias) {
    return x;
  }
  require(x.rank() > 0, "cannot add input '", name, "' to a single number");
  require_shape(bias, name, {x.shape().back()});
  return x + bias;
}

Term dequantized(Builder builder, Value x, Value scale, Value zero) {
  const auto parameter = [&](Value given) {
    return given.type().size() == 1 ? Term(builder, given).as_scalar() : given;
  };
  return {builder,
          builder.op("dequantize",
                     {x, parameter(scale), zero ? parameter(zero) : builder.scalar(0, x.dtype())})};
}

}  // namespace hexrun::microsoft
