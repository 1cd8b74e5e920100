// Groups a partition's nodes into layers, and finds the scales at which results can stay bytes.
#pragma once

#include <cmath>

#include "fpga/compiler/filter.hpp"

namespace hexrun::fpga {

struct Bounds {
  float least = -INFINITY;
  float greatest = INFINITY;

  bool operator==(const Bounds&) const = default;
};

/// A node, with the bias, the residual and the clamp that follow it.
struct Layer {
  Kind kind;
  std::vector<const hxr_node*> nodes;
  std::optional<Quantization> given;  ///< The first node's scale and zero, if they are constant.
  std::optional<Filter> filter;
  bool unfolds = false;  ///< The host makes each window a pixel, so few channels fill the array.
  Value residual;
  Bounds bounds;

  /// That of its result, if the engine may write it as bytes. Otherwise the host scales the sums.
  std::optional<Quantization> stored;

  Node head() const { return nodes.front(); }
  Value output() const { return Node(nodes.back()).output(); }
};

/// In an order in which they can run. It packs the weights, and stores them on the device.
std::vector<Layer> fuse(Driver& driver, const sdk::Graph& graph, bool enabled);

/// From calibration, if there is one.
std::optional<Quantization> calibrated(Value value);

}  // namespace hexrun::fpga
