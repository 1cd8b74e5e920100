// Typed views of the `base` layers: GEMMs, convolutions, poolings, attention and resampling.
#pragma once

#include "hexrun/base/operators/operator_view.hpp"
#include "hexrun/base/window.hpp"

namespace hexrun::base {

/// What a matmul and a convolution have in common, whether they are quantised or not.
/// An operand that the operator lacks is null.
class Linear : public OperatorView {
 public:
  explicit Linear(sdk::Node node) : OperatorView(node, matches(node), "Linear") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kMatMul, OpKind::kQuantizedMatMul, OpKind::kConv,
                    OpKind::kConvTranspose, OpKind::kQuantizedConv);
  }

  bool is_quantized() const { return is_quantized_; }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand weights() const { return operand(is_quantized_ ? 3 : 1); }

  /// Only a convolution may have a bias. That of a matmul is an `add`, which `match_epilogue`
  /// finds.
  sdk::Operand bias() const { return operand(is_quantized_ ? 7 : 3); }

  sdk::Operand x_scale() const { return quantized_operand(1); }
  sdk::Operand x_zero() const { return quantized_operand(2); }
  sdk::Operand weight_scale() const { return quantized_operand(4); }
  sdk::Operand weight_zero() const { return quantized_operand(5); }

 protected:
  Linear(sdk::Node node, bool is_match, const char* view) : OperatorView(node, is_match, view) {}

 private:
  sdk::Operand quantized_operand(size_t index) const {
    return is_quantized_ ? operand(index) : sdk::Operand();
  }

  bool is_quantized_ = base::is(*this, OpKind::kQuantizedMatMul, OpKind::kQuantizedConv);
};

/// `matmul` or `quantized_matmul`: a[..., M, K] times b[..., K, N]. Neither operand is ever
/// transposed, since a frontend lowers that to a `transpose` node.
class MatMul : public Linear {
 public:
  explicit MatMul(sdk::Node node) : Linear(node, matches(node), "MatMul") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kMatMul, OpKind::kQuantizedMatMul);
  }

  sdk::Operand a() const { return x(); }
  sdk::Operand b() const { return weights(); }
};

/// `conv`, `conv_transpose` or `quantized_conv`. The weights are [outputs, inputs / groups,
/// taps...], or [inputs, outputs / groups, taps...] if the convolution is transposed.
class Conv : public Linear {
 public:
  explicit Conv(sdk::Node node) : Linear(node, matches(node), "Conv") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kConv, OpKind::kConvTranspose, OpKind::kQuantizedConv);
  }

  bool is_transposed() const { return base::is(*this, OpKind::kConvTranspose); }

  /// The operand lists all the leading pads, and then all the trailing ones.
  sdk::Operand pads() const { return operand(is_quantized() ? 6 : 2); }

  Dims strides() const { return ints("strides"); }
  Dims dilations() const { return ints("dilations"); }
  int64_t groups() const { return integer("groups"); }

  /// The extents are HXR_UNKNOWN where only a run gives the shape of the weights.
  Dims kernel_shape() const { return weights().shape().subspan(2); }

  /// `pad_widths` holds the elements of `pads()`, or is empty for a window with no padding.
  Window window(Dims pad_widths = {}) const { return window_of(*this, kernel_shape(), pad_widths); }
};

/// `max_pool`, `arg_max_pool` or `average_pool`.
class Pool : public OperatorView {
 public:
  explicit Pool(sdk::Node node) : OperatorView(node, matches(node), "Pool") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kMaxPool, OpKind::kArgMaxPool, OpKind::kAveragePool);
  }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand pads() const { return operand(1); }
  Dims kernel_shape() const { return ints("window"); }
  Dims strides() const { return ints("strides"); }
  Dims dilations() const { return ints("dilations"); }
  bool ceil_mode() const { return flag("ceil_mode"); }
  bool keep_partial() const { return flag("keep_partial"); }
  bool count_pads() const { return flag("count_pads"); }

  /// `pad_widths` holds the elements of `pads()`, or is empty for a window with no padding.
  Window window(Dims pad_widths = {}) const { return window_of(*this, kernel_shape(), pad_widths); }
};

/// What a convolution and a pooling have in common.
class SlidingWindow : public OperatorView {
 public:
  explicit SlidingWindow(sdk::Node node) : OperatorView(node, matches(node), "SlidingWindow") {}
  static bool matches(sdk::Node node) { return Conv::matches(node) || Pool::matches(node); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand pads() const { return is_pool() ? Pool(*this).pads() : Conv(*this).pads(); }
  Window window(Dims pad_widths = {}) const {
    return is_pool() ? Pool(*this).window(pad_widths) : Conv(*this).window(pad_widths);
  }

 private:
  bool is_pool() const { return Pool::matches(*this); }
};

/// `same_pads`, which gives the pads that make an output of ceil(extent / stride).
class SamePads : public OperatorView {
 public:
  explicit SamePads(sdk::Node node) : OperatorView(node, matches(node), "SamePads") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kSamePads); }

  sdk::Operand x() const { return operand(0); }
  Dims kernel_shape() const { return ints("window"); }
  Dims strides() const { return ints("strides"); }
  Dims dilations() const { return ints("dilations"); }
  bool odd_first() const { return flag("odd_first"); }
};

/// softmax(scale * queries * keys + mask) * values. The keys are already transposed, and the mask
/// may be null.
class Attention : public OperatorView {
 public:
  explicit Attention(sdk::Node node) : OperatorView(node, matches(node), "Attention") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kAttention); }

  sdk::Operand queries() const { return operand(0); }
  sdk::Operand keys() const { return operand(1); }
  sdk::Operand values() const { return operand(2); }
  sdk::Operand mask() const { return operand(3); }
  double scale() const { return real("scale"); }
};

/// `recurrent` or `general_recurrent`. `Recurrence`, in `recurrence.hpp`, describes the operands
/// and reads the attributes.
class Recurrent : public OperatorView {
 public:
  explicit Recurrent(sdk::Node node) : OperatorView(node, matches(node), "Recurrent") {}
  static bool matches(sdk::Node node) {
    return base::is(node, OpKind::kRecurrent, OpKind::kGeneralRecurrent);
  }

  sdk::Operand terms() const { return operand(0); }
  sdk::Operand weights() const { return operand(1); }
  sdk::Operand bias() const { return operand(2); }
  sdk::Operand spans() const { return operand(3); }
  sdk::Operand first_state() const { return operand(4); }
  sdk::Operand first_cell_state() const { return operand(5); }
  sdk::Operand peepholes() const { return operand(6); }

  sdk::Value states() const { return output(0); }
  sdk::Value last_state() const { return output(1); }
  sdk::Value last_cell_state() const { return output(2); }
};

/// `resize`. `Resampling` and `resize_axes`, in `resampling.hpp`, read the other attributes.
class Resize : public OperatorView {
 public:
  explicit Resize(sdk::Node node) : OperatorView(node, matches(node), "Resize") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kResize); }

  sdk::Operand x() const { return operand(0); }

  /// The operand holds sizes if it is i64, and scales if it is f32.
  sdk::Operand target() const { return operand(1); }

  /// The operand is null unless the node crops to a region.
  sdk::Operand region() const { return operand(2); }

  Dims axes() const { return ints("axes"); }
  double fill() const { return real("fill", 0); }
};

/// `roi_align`. `images` has, for each box, the index of its image in the batch.
class RoiAlign : public OperatorView {
 public:
  explicit RoiAlign(sdk::Node node) : OperatorView(node, matches(node), "RoiAlign") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kRoiAlign); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand boxes() const { return operand(1); }
  sdk::Operand images() const { return operand(2); }
  Dims sizes() const { return ints("sizes"); }
  double scale() const { return real("scale"); }
  int64_t sampling_ratio() const { return integer("sampling_ratio"); }
  bool aligned() const { return flag("aligned"); }
  bool largest() const { return flag("largest"); }
};

/// `sample`, which interpolates images at places that come from data. The result is [batch, points,
/// channels].
class Sample : public OperatorView {
 public:
  enum class Filter : uint8_t { kLinear, kCubic, kNearest, kNearestAway };
  enum class Outside : uint8_t { kZeros, kBorder, kReflection };

  explicit Sample(sdk::Node node) : OperatorView(node, matches(node), "Sample") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kSample); }

  sdk::Operand x() const { return operand(0); }

  /// The points' coordinates along one spatial axis, in pixels, as [batch, points].
  sdk::Operand places(size_t spatial_axis) const { return operand(1 + spatial_axis); }

  Filter filter() const {
    return choice<Filter>("mode", {"linear", "cubic", "nearest", "nearest_away"});
  }
  Outside outside() const { return choice<Outside>("padding", {"zeros", "border", "reflection"}); }
  bool align_corners() const { return flag("align_corners"); }
};

/// `dft` or `fft`: the first bins of the Fourier transform of [..., length, 1 or 2], as [..., bins,
/// 2]. The inverse is not divided by the length.
class Fourier : public OperatorView {
 public:
  explicit Fourier(sdk::Node node) : OperatorView(node, matches(node), "Fourier") {}
  static bool matches(sdk::Node node) { return base::is(node, OpKind::kDft, OpKind::kFft); }

  sdk::Operand x() const { return operand(0); }
  sdk::Operand bins() const { return operand(1); }
  bool inverse() const { return flag("inverse"); }
};

}  // namespace hexrun::base
