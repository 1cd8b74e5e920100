// The lowering context of a Paddle node: its slots and attributes, and short ways to add `base`
// nodes.
#pragma once

#include "common/lowering.hpp"
#include "hexrun/base/term.hpp"
#include "slots.hpp"

namespace hexrun::paddle {

using base::Term;
using SlotNames = std::initializer_list<std::string_view>;

class LoweringContext : public Slots {
 public:
  LoweringContext(Node node, Builder target)
      : Slots(node), builder(target), results_(node.num_outputs()) {}

  void set(std::string_view slot, const Values& values);
  const Values& results() const { return results_; }

  Value op(const char* name, Values inputs, sdk::Attributes attributes = {}) const {
    return builder.op(name, std::move(inputs), std::move(attributes));
  }

  /// For a lowering that is a formula.
  Term term(Value value) const { return {builder, value}; }
  Term term(std::string_view slot) const { return term(in(slot)); }

  /// Adds one of this op set's own kernels, whose one output is "Out". Null inputs are left out.
  Term helper(const char* name, std::initializer_list<std::pair<const char*, Value>> inputs,
              sdk::Attributes attributes = {}) const;

  /// Marks slots as read. An input that the lowering never reads is refused, so a lowering calls
  /// this for those that cannot change the result.
  void pass_over(SlotNames slots) const;

  /// Whether the model reads an output.
  bool is_wanted(std::string_view slot) const;

  /// A binary operator with a number on its right.
  Value with(const char* name, Value x, double number) const {
    return op(name, {x, builder.scalar(number, x.dtype())});
  }

  /// These three add no node if they would change nothing.
  Value scaled(Value x, double factor) const { return factor == 1 ? x : with("mul", x, factor); }
  Value cast(Value x, hxr_dtype dtype) const { return base::cast(builder, x, dtype); }
  Value transposed(Value x, const Shape& axes) const;

  Value reshaped(Value x, const Shape& target) const {
    return op("reshape", {x, builder.ints(target)});
  }
  Value reshaped(Value x, Value extents) const {
    return op("reshape", {x, extents}, {{"allow_zero", true}});
  }
  Value joined(const Values& parts, int64_t axis = 0) const {
    return op("concat", parts, {{"axis", axis}});
  }
  Value sliced(Value x, int64_t axis, int64_t start, int64_t end) const {
    return base::slice(builder, x, axis, start, end);
  }

  /// Some of a tensor's extents, as a list.
  Value extents(Value x, int64_t first, int64_t end) const {
    return sliced(op("shape", {x}), 0, first, end);
  }

  /// Lines up `x`'s first axis with axis `axis` of a tensor of `rank` axes.
  Value aligned(Value x, int64_t axis, int64_t rank) const;

  /// A list of int64, from the first of `slots` that has tensors, or else from the attribute. A
  /// slot may hold one list, or an element in each tensor.
  Value int_list(std::string_view attribute, SlotNames slots = {}) const;

  /// Works like `int_list`, for axes and window sizes. The lowering is deferred until those are
  /// constants.
  Shape fixed_ints(std::string_view attribute, SlotNames slots = {}) const;
  int64_t fixed_int(std::string_view attribute, SlotNames slots, int64_t fallback) const;

  /// A scalar like `x`, from a slot or else from the attribute.
  Value scalar_like(Value x, std::string_view slot, std::string_view attribute,
                    double fallback) const;

  /// Whether a layout attribute puts the channels last.
  bool channels_last(std::string_view attribute) const;

  const Builder builder;

 private:
  Values results_;
};

/// A lowering returns the value of its operator's main output, and may `set` the others.
using Lowering = std::function<Value(LoweringContext&)>;

Op lowered(const char* name, Lowering lower, const char* output = "Out");

/// Defines an operator whose result has an axis for each element of a list. If the list's length is
/// unknown at load, the lowering is deferred until it is known.
Op lowered_at_known_rank(const char* name, Lowering lower, const char* output = "Out");

using base::normalize_axes;
using base::range_of_axes;

/// Returns the axes counted from 0, sorted and without repeats. An empty list stands for all the
/// axes, and a scalar has none.
Shape axes_or_all(const Shape& listed, int64_t rank);

/// Returns the permutation that moves these axes to the end.
Shape order_with_last(const Shape& axes, int64_t rank);

Term swapped_axes(const Term& x, int64_t one, int64_t other);
Values broadcast_together(const LoweringContext& context, Values tensors);

/// Integers become f32, as they do for Paddle's real functions.
inline Term as_real(const Term& x) { return is_float(x.dtype()) ? x : x.as(HXR_F32); }

/// Casts f16 and bf16 to f32, which the kernels can read.
inline Term widened(const Term& x) { return base::is_16_bit_float(x.dtype()) ? x.as(HXR_F32) : x; }

Term is_finite(const Term& x);

/// Rounds toward zero.
Term truncated(const Term& x);

/// For each value, how many of the sorted elements are less, or with `right` not greater.
Term search_sorted(const LoweringContext& context, const Term& sorted, const Term& values,
                   bool right);

/// Applies the activation that Paddle-Lite calls `name`, with the parameters that it has when it is
/// fused into another operator. An empty name is none.
Value fused_activation(const LoweringContext& context, Value x, std::string_view name);

/// A weight as floats. Paddle-Lite may have stored it as integers, with scales along `axis`. An
/// int8 kernel's scale for its input, in the slot `input`, is folded in too.
Value float_weight(const LoweringContext& context, std::string_view slot, int64_t axis,
                   std::string_view input = "");

/// Rounds the result of an int8 kernel, if Paddle-Lite chose one whose output is int8.
Value requantized(const LoweringContext& context, Value x);

/// Flattens `x` at `axis`, multiplies it by the matrix, and restores the leading axes.
Value dense(const LoweringContext& context, Value x, int64_t axis, Value matrix);

}  // namespace hexrun::paddle
