// The generators of conformance cases: one or more for each operator of `base`.
#pragma once

#include <functional>

#include "conform/draft.hpp"

namespace hexrun::cli::conform {

struct Generator {
  std::string op;  ///< That it is about. A case is declined if the device takes no such node.
  std::function<Name(Draft&)> write;  ///< Returns the last output.
  int weight = 1;                     ///< Multiplies its number of cases.
  std::string name = op;
  bool is_timed = false;  ///< It has one case, of one shape.
};

using Generators = std::vector<Generator>;

Generators all_generators();

Generators elementwise_generators();
Generators indexing_generators();
Generators layer_generators();
Generators movement_generators();
Generators pattern_generators();
Generators product_generators();
Generators reduction_generators();
Generators window_generators();

/// Mostly f32, and otherwise integers or booleans.
Fill any_fill(Draft& draft);

/// Weights that keep a sum of this many terms near 1.
Fill weights_for(int64_t terms);

/// A 3 by 3 or a pointwise convolution with a bias, which keeps its input's size.
Name same_size_conv(Draft& draft, const Name& x, int64_t from, int64_t to, int64_t groups = 1);

}  // namespace hexrun::cli::conform
