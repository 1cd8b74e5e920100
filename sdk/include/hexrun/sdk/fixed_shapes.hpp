// The shapes of a partition that has no open extent, with which it can be planned while it is
// compiled or saved.
#pragma once

#include "hexrun/sdk/backend.hpp"

namespace hexrun::sdk {

class FixedShapes {
 public:
  /// It loads the constants that decide shapes.
  explicit FixedShapes(const Graph& graph)
      : types_(graph.num_values), constants_(graph.num_values) {
    for (const Node node : graph.nodes) {
      for (size_t i = 0; i < node.num_inputs(); ++i) {
        const uint64_t mask = node.get()->definition->shape_inputs;
        add(node.input(i), ((mask >> std::min<size_t>(i, 63)) & 1) != 0);
      }
      std::ranges::for_each(node.outputs(), [&](Value output) { add(output, false); });
    }
  }

  FixedShapes(const FixedShapes&) = delete;
  FixedShapes& operator=(const FixedShapes&) = delete;

  /// Whether `get` has all that `instantiate` would be given.
  bool are_complete() const { return are_complete_; }

  Shapes get() const { return Shapes(types_.data()); }

 private:
  void add(Value value, bool decides_shapes) {
    if (!value) {
      return;
    }
    are_complete_ &= value.type().has_shape() && (!decides_shapes || value.is_constant());
    if (decides_shapes && value.is_constant()) {
      types_[value.id()] = &(constants_[value.id()] = value.load());
    } else if (types_[value.id()] == nullptr) {
      types_[value.id()] = value.get()->type;
    }
  }

  std::vector<const hxr_tensor*> types_;
  std::vector<Constant> constants_;
  bool are_complete_ = true;
};

}  // namespace hexrun::sdk
