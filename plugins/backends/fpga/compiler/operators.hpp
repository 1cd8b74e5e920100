// The `base` operators that the engine takes, and how to read their operands.
#pragma once

#include "fpga/compiler/quantization.hpp"
#include "hexrun/abi/op.h"
#include "hexrun/base/window.hpp"

namespace hexrun::fpga {

using base::divide_up;
using base::Range;
using base::WindowAxis;
using sdk::Node;
using sdk::Value;

enum class Kind : uint8_t {
  // These run on the engine.
  kConvolution,
  kTransposed,
  kDense,
  kMaxPool,
  kAveragePool,
  kGlobalPool,
  // These end one of those, or else are a copy by the engine or a pass by the host.
  kAdd,
  kClamp,
  kQuantize,
  // These only give bytes another meaning.
  kDequantize,
  kReshape,
};

bool knows(std::string_view domain, const hxr_op& op);

/// Throws HXR_ERROR_UNSUPPORTED, with the reason, to decline.
void check(Node node);

/// Nothing for a null node, or for an operator that the engine lacks.
std::optional<Kind> kind_of(Node node);

constexpr bool is_product(Kind kind) { return kind <= Kind::kDense; }
constexpr bool has_window(Kind kind) { return kind <= Kind::kGlobalPool; }

/// A node's inputs by their roles. Those that it lacks are null.
struct Operands {
  explicit Operands(Node node);

  Value input;
  Value scale;  ///< Of the input's bytes or, for `quantize`, of the output's.
  Value zero;
  Value weights;
  Value weight_scale;
  Value weight_zero;
  Value pads;
  Value bias;
};

struct Window {
  WindowAxis y;  ///< A window of one axis slides along x.
  WindowAxis x;

  int64_t taps() const { return y.size * x.size; }

  /// Of the activation buffer, for one pixel of one block. Rows that no tap reads are not loaded.
  int64_t least_lines() const { return y.size * x.span(); }
};

/// A node with no window has one of 1 x 1.
Window window_of(Node node, Dims pads = {});

/// From a scale and a zero of one element each.
Quantization quantization_of(const TensorView& scale, const TensorView& zero);

/// Nothing unless the node's scale and zero are constant.
std::optional<Quantization> fixed_quantization(Node node);

/// Whether the value is a constant with an element for each column of a dense layer's result.
bool is_dense_bias(Value term, Node product);

}  // namespace hexrun::fpga
