// Groups a partition's nodes into layers, and finds the scales at which results can stay int8.
#pragma once

#include "fpga/compiler/activations.hpp"
#include "fpga/compiler/weights.hpp"

namespace hexrun::fpga {

/// A head node with its epilogue: a bias, a residual and a clamp, each of which is optional.
struct Layer {
  Node head() const { return nodes.front(); }
  Value input() const { return base::first_input(head()); }
  Value output() const { return Node(nodes.back()).output(); }

  LayerKind kind;
  std::vector<const hxr_node*> nodes;

  /// The head's own scale and zero point, if it has them and they are constant.
  std::optional<Quantization> constant_quantization;

  std::optional<PackedWeights> weights;

  /// Whether the host applies im2col to the input, so that a few channels still fill the array.
  bool uses_im2col = false;

  Value residual;
  Clamp clamp;

  /// The engine requantises the result to this. With none, the host dequantises the int32 sums.
  std::optional<Quantization> output_quantization;
};

/// Returns the layers in an order in which they can run, with their weights packed and stored on
/// the device. Unless fusion is `enabled`, each node is a layer. With a blob, the weights
/// come from its next sections, in the order of the layers' heads.
std::vector<Layer> fuse(Driver& driver, const sdk::Graph& graph, bool enabled,
                        sdk::BlobReader* blob = nullptr);

/// Returns the quantisation that spans the value's calibrated range, if it has one.
std::optional<Quantization> calibrated(Value value);

}  // namespace hexrun::fpga
