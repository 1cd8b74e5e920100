// Helpers that the ONNX lowerings share: reading operands and attributes, and the operators that
// their quantised forms reuse.
#pragma once

#include <optional>

#include "common/decimal.hpp"
#include "common/lowering.hpp"
#include "families.hpp"
#include "hexrun/base/term.hpp"

namespace hexrun::onnx {

using base::cast;
using base::normalize_axes;
using base::range_of_axes;
using base::require_broadcasts_to;
using base::slice;
using base::Term;
using std::string_view_literals::operator""sv;

/// The elements of an operand that holds indices or sizes. Throws if they are floats.
Shape integers_of(const TensorView& operand, std::string_view what);

/// The same, for a constant with an entry for each of some axes.
Shape per_axis(Value constant, std::string_view what);

/// The axes, which ONNX's older versions give as an attribute and its newer ones as input `index`.
/// That input must be among the row's `constant_inputs`.
std::optional<Shape> given_axes(Node node, size_t index);

/// Counted from 0, and each once, however often it is listed.
Shape distinct_axes(const Shape& axes, int64_t rank);

/// Returns the attribute `axis` as an axis of the first input, counted from 0.
int64_t axis_of(Node node, int64_t fallback);

/// A text attribute, which must be one of `names`. The first is its default.
std::string_view choice_of(Node node, std::string_view attribute,
                           std::initializer_list<std::string_view> names);

using Formula = Term (*)(Node, const Term&);

/// The row of an operator that is a function of its one input.
Op formula(const char* name, int32_t since, const char* attributes, Formula function);

/// The p-norm along some axes, which are kept, and x over that norm.
std::pair<Term, Term> p_norm(Builder builder, Value x, const Shape& axes, double power);

/// From [batch, sequence, heads x width] to [batch, sequence, heads, width].
Term split_heads(const Term& x, int64_t heads);

// Conv, AveragePool and Gemm on given values, so that their quantised forms can reuse them.

Term convolve(Node node, Builder builder, Value x, Value weights, Value bias);
Term average_pool(Node node, Builder builder, Value x);
Term gemm_product(Node node, Builder builder, Value a, Value b);

/// Applies `function` along an axis. Before version 13, all the axes from that one on are one.
Term along_axis(const Term& x, int64_t axis, int64_t version,
                Term (*function)(const Term&, int64_t axis));
Term softmax(const Term& x, int64_t axis);

}  // namespace hexrun::onnx
