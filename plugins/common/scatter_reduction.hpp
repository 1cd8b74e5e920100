// How a scatter combines an update with the element that is already there.
#pragma once

#include <functional>

#include "common/arithmetic.hpp"
#include "hexrun/sdk/graph.hpp"

namespace hexrun::base {

enum class ScatterReduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

inline ScatterReduction scatter_reduction_of(sdk::Node node) {
  return node.choice<ScatterReduction>("reduction", {"none", "add", "mul", "max", "min"});
}

template <class T>
T scattered(ScatterReduction reduction, T old, T update) {
  switch (reduction) {
    case ScatterReduction::kAdd:
      return static_cast<T>(wrapping(old) + wrapping(update));
    case ScatterReduction::kMul:
      return static_cast<T>(std::multiplies()(wrapping(old), wrapping(update)));
    case ScatterReduction::kMax:
      return update != update || update > old ? update : old;  // NOLINT: it tests for NaN.
    case ScatterReduction::kMin:
      return update != update || update < old ? update : old;  // NOLINT
    default:
      return update;
  }
}

}  // namespace hexrun::base
