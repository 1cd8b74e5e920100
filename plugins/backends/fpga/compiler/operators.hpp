// The `base` operators that the engine takes, and the kind of layer that each becomes.
#pragma once

#include "fpga/compiler/geometry.hpp"
#include "fpga/compiler/quantization.hpp"
#include "hexrun/abi/op.h"
#include "hexrun/base/operators.hpp"

namespace hexrun::fpga {

using sdk::Node;
using sdk::Value;

enum class LayerKind : uint8_t {
  // These slide a window on the engine, and the first three have weights.
  kConv,
  kConvTranspose,
  kMatMul,
  kMaxPool,
  kAveragePool,
  kGlobalPool,

  // These are fused into one of the above. Alone, each is a copy on the engine or a host step.
  kAdd,
  kClamp,
  kQuantize,

  // These move no data, and only give the same int8 elements another meaning.
  kDequantize,
  kReshape,
};

constexpr bool has_weights(LayerKind kind) { return kind <= LayerKind::kMatMul; }
constexpr bool has_window(LayerKind kind) { return kind <= LayerKind::kGlobalPool; }

bool knows(std::string_view domain, const hxr_op& op);

/// Returns nothing for a null node, and for an operator that the engine lacks.
std::optional<LayerKind> kind_of(Node node);

/// A node that is no convolution or pooling has a window of 1 x 1.
Window2d window_of(Node node, Dims pads = {});

/// The scale and the zero point of a node's integer input or, for `quantize`, of its output. Both
/// are null for a node that has none.
struct QuantizationOperands {
  explicit QuantizationOperands(Node node);

  Value scale;
  Value zero;
};

/// Returns nothing unless those two operands are constant, and the scale is positive and finite.
std::optional<Quantization> constant_quantization_of(Node node);

}  // namespace hexrun::fpga
