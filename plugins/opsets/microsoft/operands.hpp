// Helpers that the lowerings share: checking operands, and adding ONNX's operators.
#pragma once

#include "common/lowering.hpp"
#include "families.hpp"

namespace hexrun::microsoft {

using base::range_of_axes;
using base::require_broadcasts_to;
using base::Term;
using std::string_view_literals::operator""sv;

/// The opset of ONNX whose operators the lowerings add.
inline constexpr int32_t kOnnxOpset = 21;

/// Adds an operator of ONNX's default domain, which the op set `onnx` lowers at once.
Term onnx_op(Builder builder, const char* op, Values inputs, Attributes attributes = {},
             int32_t version = kOnnxOpset);

/// Lowers an operator that ONNX later took in under the same name.
Values lower_as_onnx(Node node, Builder builder);

/// Copies the node's numbers and strings, for the ONNX operator that it was fused from.
Attributes attributes_except(Node node, std::initializer_list<std::string_view> left_out);

/// Returns an input. Throws if it is left out or has another rank. `name` is the specification's.
Term input_of_rank(Node node, Builder builder, size_t index, std::string_view name, int64_t rank);

/// Throws unless a value has that shape, as far as both are known.
void require_shape(Value value, std::string_view name, const Shape& shape);

/// Returns an attribute that counts something. Throws unless it is positive.
int64_t positive_attribute(Node node, std::string_view name);

/// Adds input `index`, a list with an entry for each index of the last axis, if it is given.
Term plus_bias(const Term& x, Node node, size_t index, std::string_view name = "bias");

/// The scale and the zero point are broadcast to x. A zero point that is left out is 0.
Term dequantized(Builder builder, Value x, Value scale, Value zero);

inline bool is_wanted(Node node, size_t output) {
  return node.output(output) && node.output(output).is_used();
}

}  // namespace hexrun::microsoft
