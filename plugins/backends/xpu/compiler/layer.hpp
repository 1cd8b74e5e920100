// A partition as the XPU sees it: layers, each of which is about one device call.
#pragma once

#include <optional>

#include "xpu/engine.hpp"

namespace hexrun::xpu {

using sdk::Node;
using sdk::Value;

/// A value's id or, beyond those, a tensor inside a fused operator.
using TensorId = size_t;

/// A product's constants, in one block of the device's memory.
struct Filter {
  /// A null `bias` is none. Otherwise it has `shape[0]` elements.
  static Filter upload(Engine& engine, Shape shape, const int16_t* weights, float largest,
                       const float* bias);

  /// Quantises the weights by `largest` first.
  static Filter upload(Engine& engine, Shape shape, std::span<const float> weights, float largest,
                       const float* bias);

  Shape shape;
  std::shared_ptr<std::byte> memory;
  const int16_t* weights = nullptr;
  const float* max = nullptr;
  const float* bias = nullptr;
};

struct Layer {
  enum Kind : uint8_t {
    kConvolution,
    kTransposed,
    kDense,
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
  std::optional<TensorId> other;  ///< A convolution's branch, or the second term of a sum.
  TensorId output;
  Activation activation;

  WindowAxis y;  ///< A window of one axis slides along x.
  WindowAxis x;
  Value pads;  ///< If they are not constant. Then the axes have none.
  bool rounds_up = false;
  bool counts_pads = false;
  int64_t groups = 1;
  int64_t axis = 0;

  /// One; but for a transposed convolution, one for each phase of the output, in row-major order.
  std::vector<Filter> filters;

  std::vector<const hxr_node*> nodes;
};

/// A row of the profile.
struct Unit {
  const char* name;
  std::vector<Layer> layers;
  std::vector<const hxr_node*> nodes;
};

}  // namespace hexrun::xpu
