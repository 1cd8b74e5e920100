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

  Term operator-() const { return apply("neg"); }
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

  /// Constant lists of i64, as shapes are.
  Term list(const Shape& elements) const { return {builder_, builder_.ints(elements)}; }
  Term count(int64_t element) const { return list({element}); }

  /// Adds nothing if it has that type already.
  Term as(hxr_dtype to) const { return to == dtype() ? *this : apply("cast", {{"to", to}}); }

  Term reduced(const char* op, Dims axes, bool keep_dims = true) const {
    return apply(op, {{"axes", axes}, {"keep_dims", keep_dims}});
  }
  Term transposed(const Shape& axes) const { return apply("transpose", {{"axes", axes}}); }
  Term unsqueezed(const Shape& axes) const {
    return axes.empty() ? *this : apply("unsqueeze", {{"axes", axes}});
  }
  Term squeezed(const Shape& axes) const {
    return axes.empty() ? *this : apply("squeeze", {{"axes", axes}});
  }
  Term flat() const { return with("reshape", count(-1)); }

  /// The bounds are numbers, or lists of one.
  Term sliced(int64_t axis, sdk::Value start, sdk::Value end) const {
    return {builder_, builder_.op("slice", {*this, start, end, count(1)}, {{"axes", axis}})};
  }
  Term sliced(int64_t axis, int64_t start, int64_t end) const {
    return sliced(axis, count(start), count(end));
  }

  /// One index of an axis, without that axis.
  Term picked(int64_t axis, int64_t index) const {
    return sliced(axis, index, index + 1).squeezed({axis});
  }
  Term gathered(int64_t axis, sdk::Value indices) const {
    return with("gather", indices, {{"axis", axis}});
  }
  Term joined(sdk::Values later, int64_t axis = 0) const {
    later.insert(later.begin(), *this);
    return {builder_, builder_.op("concat", std::move(later), {{"axis", axis}})};
  }

  /// `pads` has all the starts, and then all the ends.
  Term padded(sdk::Value pads, sdk::Value fill, std::string_view mode = "constant") const {
    return {builder_, builder_.op("pad", {*this, pads, fill}, {{"mode", mode}})};
  }
  Term padded(int64_t axis, sdk::Value before, sdk::Value after, double fill = 0) const {
    const Term others = list(Shape(rank() - 1));
    const Term rest = list(Shape(rank() - 1 - axis));
    return padded(list(Shape(axis)).joined({before, others, after, rest}), number(fill));
  }

  /// A list of the extents of some axes, which is a constant if they are known.
  Term extents(int64_t begin, int64_t end) const { return apply("shape").sliced(0, begin, end); }
  Term extent(int64_t axis) const { return extents(axis, axis + 1); }

  /// The product of some extents, as a list of one.
  Term volume(int64_t begin, int64_t end) const {
    return extents(begin, end).reduced("reduce_prod", Shape{0});
  }

  /// 0, 1, 2 and so on, for each index of an axis.
  Term positions(int64_t axis) const { return extent(axis).apply("iota"); }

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
