// Typed views of the `base` operators that reshape, move or index elements.
#pragma once

#include "hexrun/base/operators/operator_view.hpp"
#include "hexrun/base/padding.hpp"

namespace hexrun::base {

/// `shape`, which gives the extents of its input.
class ShapeOf : public OperatorView {
 public:
  explicit ShapeOf(sdk::Node node) : OperatorView(node, matches(node), "ShapeOf") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kShape); }

  sdk::Operand x() const { return operand(0); }
};

/// `reshape`, `flatten`, `squeeze` or `unsqueeze`. All keep the elements in row-major order, so a
/// backend needs only `x` and the shape of the output.
class Reshape : public OperatorView {
 public:
  explicit Reshape(sdk::Node node) : OperatorView(node, matches(node), "Reshape") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kReshape, OpKind::kFlatten, OpKind::kSqueeze, OpKind::kUnsqueeze);
  }

  sdk::Operand x() const { return operand(0); }

  /// Only `reshape` has these three.
  sdk::Operand target() const { return operand(1); }
  bool allow_zero() const { return flag("allow_zero"); }
  bool zero_if_empty() const { return flag("zero_if_empty"); }

  /// Only `flatten` has an axis.
  int64_t axis() const { return integer("axis"); }

  /// `unsqueeze` has axes, and `squeeze` may have them.
  bool has_axes() const { return has("axes"); }
  Dims axes() const { return ints("axes"); }
  bool only_ones() const { return flag("only_ones"); }
};

/// Axis i of the output is axis `axes()[i]` of the input.
class Transpose : public OperatorView {
 public:
  explicit Transpose(sdk::Node node) : OperatorView(node, matches(node), "Transpose") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kTranspose); }

  sdk::Operand x() const { return operand(0); }
  Dims axes() const { return ints("axes"); }
};

/// Broadcasts `x` and the shape `target` together.
class Expand : public OperatorView {
 public:
  explicit Expand(sdk::Node node) : OperatorView(node, matches(node), "Expand") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kExpand); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand target() const { return operand(1); }
};

/// Joins its parts along one axis.
class Concat : public OperatorView {
 public:
  explicit Concat(sdk::Node node) : OperatorView(node, matches(node), "Concat") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kConcat); }

  std::vector<sdk::Value> parts() const { return inputs(); }
  sdk::Operand part(size_t index) const { return operand(index); }
  int64_t axis() const { return integer("axis"); }
};

/// Cuts `x` along one axis, into equal parts if `sizes` is null.
class Split : public OperatorView {
 public:
  explicit Split(sdk::Node node) : OperatorView(node, matches(node), "Split") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kSplit); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand sizes() const { return operand(1); }
  std::vector<sdk::Value> parts() const { return outputs(); }
  int64_t axis() const { return integer("axis"); }
};

/// `slice`, or `update_slice`, which replaces the elements that `slice` would take.
class Slice : public OperatorView {
 public:
  explicit Slice(sdk::Node node) : OperatorView(node, matches(node), "Slice") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kSlice, OpKind::kUpdateSlice);
  }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand starts() const { return operand(1); }
  sdk::Operand ends() const { return operand(2); }
  sdk::Operand steps() const { return operand(3); }
  Dims axes() const { return ints("axes"); }

  /// The operand is null for `slice`.
  sdk::Operand update() const { return operand(4); }
};

/// `pads` lists all the leading widths, and then all the trailing ones.
class Pad : public OperatorView {
 public:
  explicit Pad(sdk::Node node) : OperatorView(node, matches(node), "Pad") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kPad); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand pads() const { return operand(1); }
  sdk::Operand fill() const { return operand(2); }
  PadMode mode() const { return pad_mode_of(*this); }
};

/// `gather` or `gather_elements`.
class Gather : public OperatorView {
 public:
  explicit Gather(sdk::Node node) : OperatorView(node, matches(node), "Gather") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kGather, OpKind::kGatherElements);
  }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand indices() const { return operand(1); }
  int64_t axis() const { return integer("axis"); }

  /// Whether a negative index is an error. Otherwise it counts from the end.
  bool from_start_only() const { return flag("from_start_only"); }
};

/// `gather_nd`, whose indices are tuples.
class GatherNd : public OperatorView {
 public:
  explicit GatherNd(sdk::Node node) : OperatorView(node, matches(node), "GatherNd") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kGatherNd); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand indices() const { return operand(1); }
  int64_t batch_axes() const { return integer("batch_axes"); }
};

/// `scatter_elements` or `scatter_nd`.
class Scatter : public OperatorView {
 public:
  explicit Scatter(sdk::Node node) : OperatorView(node, matches(node), "Scatter") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kScatterElements, OpKind::kScatterNd);
  }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand indices() const { return operand(1); }
  sdk::Operand updates() const { return operand(2); }
  std::string_view reduction() const { return string("reduction"); }

  /// Only `scatter_elements` has an axis.
  int64_t axis() const { return integer("axis"); }
};

/// `iota`, which counts from 0.
class Iota : public OperatorView {
 public:
  explicit Iota(sdk::Node node) : OperatorView(node, matches(node), "Iota") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kIota); }

  sdk::Operand count() const { return operand(0); }
};

/// `random`, which is uniform in [0, 1).
class Random : public OperatorView {
 public:
  explicit Random(sdk::Node node) : OperatorView(node, matches(node), "Random") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kRandom); }

  sdk::Operand shape() const { return operand(0); }
  std::optional<int64_t> seed() const {
    return has("seed") ? std::optional(integer("seed")) : std::nullopt;
  }
  bool repeats() const { return flag("repeats"); }
};

}  // namespace hexrun::base
