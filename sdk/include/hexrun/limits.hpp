// The most that a model or an input may ask for. Each is well above what real ones need, and low
// enough that a file which passes it is refused before it has cost much time or memory.
#pragma once

#include "hexrun/error.hpp"

namespace hexrun {

/// An empty or unknown axis counts as 1, since loops and tables over the others still cost.
inline constexpr size_t kMaxTensorBytes = size_t{4} << 30;

/// In a model, with its bodies and with its functions written out.
inline constexpr size_t kMaxNodes = 200'000;

/// In a graph, with all that lowerings and rewrites make on their way.
inline constexpr size_t kMaxTensors = 1'000'000;

/// Of bodies and functions. Readers, the verifier and destructors all recurse into those.
inline constexpr size_t kMaxNesting = 64;

/// Of operators that turn into other operators.
inline constexpr int kMaxLoweringDepth = 32;

/// Of all the loops of one run together.
inline constexpr size_t kMaxLoopIterations = 1'000'000;

/// In pixels.
inline constexpr int64_t kMaxPictureSide = 16'384;

inline void check_node_count(size_t count) {
  require(count <= kMaxNodes, "the model has more than ", kMaxNodes, " nodes, which is the limit");
}

inline void check_nesting(size_t depth, std::string_view what = "graphs") {
  require(depth <= kMaxNesting, "the model's ", what, " are nested more than ", kMaxNesting,
          " deep, which is the limit");
}

}  // namespace hexrun
