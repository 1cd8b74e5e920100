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

/// Returns the elements of an operand that holds indices or sizes. Throws if they are floats.
Shape integers_of(const TensorView& operand, std::string_view what);

/// Works like `integers_of`, for a constant that has at most one entry for each axis.
Shape per_axis(Value constant, std::string_view what);

/// Returns the axes, which ONNX's older versions give as an attribute and its newer ones as input
/// `index`. That input must be among the row's `constant_inputs`.
std::optional<Shape> given_axes(Node node, size_t index);

/// Returns the axes counted from 0, without repeats.
Shape distinct_axes(const Shape& axes, int64_t rank);

/// Returns the attribute `axis` as an axis of the first input, counted from 0.
int64_t axis_of(Node node, int64_t fallback);

/// Returns a string attribute, which must be one of `names`. The first name is the default.
std::string_view choice_of(Node node, std::string_view attribute,
                           std::initializer_list<std::string_view> names);

using Formula = Term (*)(Node, const Term&);

/// Defines an operator that is a function of its one input.
Op formula(const char* name, int32_t since, const char* attributes, Formula function);

/// Returns the p-norm along some axes, which are kept, and x divided by that norm.
std::pair<Term, Term> p_norm(Builder builder, Value x, const Shape& axes, double power);

/// Reshapes [batch, sequence, heads × head size] to [batch, sequence, heads, head size].
Term split_heads(const Term& x, int64_t heads);

/// Conv on given values, so that its quantised forms can reuse it.
Term convolve(Node node, Builder builder, Value x, Value weights, Value bias);

Term softmax(const Term& x, int64_t axis);

}  // namespace hexrun::onnx
