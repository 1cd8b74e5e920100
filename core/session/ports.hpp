// A session's inputs and outputs as callers see them: checks what is fed, and names what comes
// back. To the graph, a ragged tensor is two tensors, its elements and its offsets (LoD).
#pragma once

#include "loader/model.hpp"

namespace hexrun::core {

struct NamedTensor {
  std::string name;
  Tensor tensor;
  Shape lod;  ///< Packed.
};

struct Feed {
  Tensors inputs;                ///< The graph's, and then the optional ones that are fed.
  std::vector<size_t> optional;  ///< The indices of those among the model's defaults.
};

class Ports {
 public:
  /// `graph` is a copy of the model's. This adds the offsets of its ragged outputs to its outputs.
  Ports(const Model& model, Graph& graph);

  /// Throws, and names the input, unless each tensor suits the model.
  Feed check_inputs(std::span<const hxr_tensor* const> given) const;

  /// The outputs own their elements.
  std::vector<NamedTensor> name_outputs(const Tensors& results) const;

  /// Such as "'x' is f32[1,3], 'y' is i64[2]".
  std::string describe_inputs(const Feed& feed) const;

 private:
  struct Port {
    std::string name;
    Tensor type;
    size_t index = 0;  ///< Among the graph's inputs or outputs.
    std::optional<size_t> lod_index;
  };

  std::vector<Port> inputs_;
  std::vector<Port> optional_inputs_;
  std::vector<Port> outputs_;
  size_t num_graph_inputs_;
};

}  // namespace hexrun::core
