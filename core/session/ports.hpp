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
  struct Port {
    std::string name;
    Tensor type;       ///< An output's is absent.
    size_t index = 0;  ///< Among the graph's inputs or outputs.
    std::optional<size_t> lod_index;
  };

  /// `graph` is a copy of the model's. This adds the offsets of its ragged outputs to its outputs.
  Ports(const Model& model, Graph& graph);

  /// Throws, and names the input, unless each tensor suits the model.
  Feed check_inputs(std::span<const hxr_tensor* const> given) const;

  /// The same for one input, whose elements the result borrows.
  Tensor check_input(size_t index, const hxr_tensor* given) const;

  std::span<const Port> inputs() const { return inputs_; }
  std::span<const Port> outputs() const { return outputs_; }
  size_t num_optional_inputs() const { return optional_inputs_.size(); }

  /// The outputs own their elements, but for those that `is_bound` to the caller's memory.
  std::vector<NamedTensor> name_outputs(const Tensors& results,
                                        const std::function<bool(size_t)>& is_bound) const;

  /// Such as "'x' is f32[1,3], 'y' is i64[2]".
  std::string describe_inputs(const Feed& feed) const;

 private:
  std::vector<Port> inputs_;
  std::vector<Port> optional_inputs_;
  std::vector<Port> outputs_;
  size_t num_graph_inputs_;
};

}  // namespace hexrun::core
