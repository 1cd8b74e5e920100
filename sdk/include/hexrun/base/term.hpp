// A value together with its builder, so that a lowering can be written as a formula:
//
//   const Term x(builder, node.input(0));
//   return {x / (x.apply("abs") + 1)};
#pragma once

#include "hexrun/sdk/builder.hpp"

namespace hexrun::base {

/// The other operand of each function is a value, or a number that takes this value's type.
class Term : public sdk::Value {
 public:
  Term(sdk::Builder builder, sdk::Value value) : sdk::Value(value), builder_(builder) {}

  Term apply(const char* op, sdk::Attributes attributes = {}) const {
    return {builder_, builder_.op(op, {*this}, std::move(attributes))};
  }
  Term with(const char* op, sdk::Value other, sdk::Attributes attributes = {}) const {
    return {builder_, builder_.op(op, {*this, other}, std::move(attributes))};
  }
  Term with(const char* op, double other) const { return with(op, number(other)); }

  Term operator+(const auto& other) const { return with("add", other); }
  Term operator-(const auto& other) const { return with("sub", other); }
  Term operator*(const auto& other) const { return with("mul", other); }
  Term operator/(const auto& other) const { return with("div", other); }

  /// For a condition.
  Term select(sdk::Value if_true, sdk::Value if_false) const {
    return {builder_, builder_.op("where", {*this, if_true, if_false})};
  }

  /// A constant of this value's type.
  Term number(double value) const { return {builder_, builder_.scalar(value, dtype())}; }

  /// Adds nothing if it has that type already.
  Term as(hxr_dtype to) const { return to == dtype() ? *this : apply("cast", {{"to", to}}); }

  Term reduced(const char* op, Dims axes, bool keep_dims = true) const {
    return apply(op, {{"axes", axes}, {"keep_dims", keep_dims}});
  }
  Term transposed(const Shape& axes) const { return apply("transpose", {{"axes", axes}}); }
  Term unsqueezed(const Shape& axes) const {
    return axes.empty() ? *this : apply("unsqueeze", {{"axes", axes}});
  }
  Term sliced(int64_t axis, int64_t start, int64_t end) const {
    const sdk::Values inputs{*this, builder_.ints({start}), builder_.ints({end}),
                             builder_.ints({1})};
    return {builder_, builder_.op("slice", inputs, {{"axes", axis}})};
  }

  /// A list of the extents of some axes, which is a constant if they are known.
  Term extents(int64_t begin, int64_t end) const { return apply("shape").sliced(0, begin, end); }
  Term extent(int64_t axis) const { return extents(axis, axis + 1); }

  /// To the shape that these lists make together. A 0 is an extent like any other.
  Term reshaped(const sdk::Values& lists) const {
    return with("reshape", builder_.op("concat", lists, {{"axis", 0}}), {{"allow_zero", true}});
  }
  /// For a value of one element: at rank 0, or as a list of i64.
  Term as_scalar() const { return with("reshape", builder_.ints({})); }
  Term as_count() const { return as(HXR_I64).with("reshape", builder_.ints({1})); }

 private:
  sdk::Builder builder_;
};

}  // namespace hexrun::base
