// A partition as the XPU sees it: layers, each of which is about one device call.
#pragma once

#include <optional>

#include "xpu/engine.hpp"

namespace hexrun::xpu {

using sdk::Node;
using sdk::Value;

/// A value's id or, above all of those, the id of a tensor inside a backbone.
using TensorId = size_t;

/// The int16 weights of one device call, with their maximum and their bias, in one block of the
/// device's memory.
struct Filter {
  Shape shape;
  std::shared_ptr<std::byte> memory;
  const int16_t* weights = nullptr;
  const float* max = nullptr;
  const float* bias = nullptr;
};

struct Layer {
  enum Kind : uint8_t {
    kConv,
    kConvTranspose,
    kMatMul,
    kMaxPool,
    kAveragePool,
    kGlobalPool,
    kAdd,
    kActivation,
    kSoftmax,
    kReshape,
  };

  Kind kind;
  TensorId input;
  std::optional<TensorId> residual;  ///< A convolution's residual, or the second term of an add.
  TensorId output;
  XdnnActivation activation;

  WindowAxis y;  ///< A window of one axis slides along x.
  WindowAxis x;
  Value pads;  ///< This is set only if the pads are not constant, and the axes then have none.
  bool ceil_mode = false;
  bool count_pads = false;
  int64_t groups = 1;
  int64_t axis = 0;

  /// A convolution or a matmul has one filter. A transposed convolution has one for each phase of
  /// its output, in row-major order.
  std::vector<Filter> filters;

  std::vector<const hxr_node*> nodes;
};

/// A fused unit, which is one row of the profile. Only a backbone has more than one layer.
struct Unit {
  const char* name;
  std::vector<Layer> layers;
  std::vector<const hxr_node*> nodes;
};

}  // namespace hexrun::xpu
