// Typed views of the `base` operators that work element by element.
#pragma once

#include <limits>

#include "hexrun/base/operators/operator_view.hpp"
#include "hexrun/sdk/quantization.hpp"

namespace hexrun::base {

/// The bounds of a clamp. `max` wins if they cross.
struct ClampBounds {
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();

  bool operator==(const ClampBounds&) const = default;
};

/// Any activation of the table `kActivations`.
class Activation : public OperatorView {
 public:
  explicit Activation(sdk::Node node) : OperatorView(node, matches(node), "Activation") {}
  static bool matches(sdk::Node node) { return activation_kind(node).has_value(); }

  sdk::Operand x() const { return operand(0); }
  ActivationKind kind() const { return *activation_kind(op()); }

  /// Returns a parameter by its place in the activation's row, or 0 if the row has no such one.
  double parameter(size_t index) const {
    const auto parameters = activation_info(kind()).parameters();
    return index < parameters.size() ? real(parameters[index].name) : 0;
  }

  /// The first and the second parameter. For `clamp` these are its `min` and `max`.
  double alpha() const { return parameter(0); }
  double beta() const { return parameter(1); }

  /// Returns the bounds of `relu` and `clamp`, and nothing for any other activation.
  std::optional<ClampBounds> clamp_bounds() const {
    if (kind() == ActivationKind::kRelu) {
      return ClampBounds{.min = 0};
    }
    return kind() == ActivationKind::kClamp ? std::optional(ClampBounds{alpha(), beta()})
                                            : std::nullopt;
  }
};

/// A function of one element that keeps the type, from `neg` to `not`, or an activation.
class Unary : public OperatorView {
 public:
  explicit Unary(sdk::Node node) : OperatorView(node, matches(node), "Unary") {}
  static bool matches(sdk::Node node) {
    return op_kind(node) <= OpKind::kNot || Activation::matches(node);
  }

  sdk::Operand x() const { return operand(0); }
};

/// A function of two broadcast elements, from `add` to `prelu`. The slopes of `prelu` are `b`.
class Binary : public OperatorView {
 public:
  explicit Binary(sdk::Node node) : OperatorView(node, matches(node), "Binary") {}
  static bool matches(sdk::Node node) {
    return op_kind(node) >= OpKind::kAdd && op_kind(node) <= OpKind::kPrelu;
  }

  sdk::Operand a() const { return operand(0); }
  sdk::Operand b() const { return operand(1); }

  /// Returns the operand that `one` is combined with, which is `one` itself in x + x.
  sdk::Operand other_than(sdk::Value one) const { return a() == one ? b() : a(); }
};

/// condition ? if_true : if_false, with all three broadcast.
class Where : public OperatorView {
 public:
  explicit Where(sdk::Node node) : OperatorView(node, matches(node), "Where") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kWhere); }

  sdk::Operand condition() const { return operand(0); }
  sdk::Operand if_true() const { return operand(1); }
  sdk::Operand if_false() const { return operand(2); }
};

/// `cast`, `bit_cast`, or `narrow`, which is a cast to 16-bit floats that rewrites may remove.
class Cast : public OperatorView {
 public:
  explicit Cast(sdk::Node node) : OperatorView(node, matches(node), "Cast") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kCast, OpKind::kBitCast, OpKind::kNarrow);
  }

  sdk::Operand x() const { return operand(0); }
  hxr_dtype to() const { return static_cast<hxr_dtype>(integer("to")); }
};

/// `quantize` or `dequantize`, the two halves of a QDQ pair: real = (integer - zero) * scale.
class Quantize : public OperatorView {
 public:
  explicit Quantize(sdk::Node node) : OperatorView(node, matches(node), "Quantize") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kQuantize, OpKind::kDequantize);
  }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand scale() const { return operand(1); }
  sdk::Operand zero() const { return operand(2); }

  /// Returns nothing unless the scale and the zero point are constants of one element each.
  std::optional<sdk::Quantization> per_tensor() const {
    const std::optional<double> step = scale().scalar();
    const std::optional<double> zero_point = zero().scalar();
    if (!step || !zero_point) {
      return std::nullopt;
    }
    return sdk::Quantization{static_cast<float>(*step), convert<int32_t>(*zero_point)};
  }
};

}  // namespace hexrun::base
