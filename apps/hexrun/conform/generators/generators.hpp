// The generators of conformance cases: one or more for each operator of `base`.
#pragma once

#include <functional>

#include "conform/case_builder.hpp"

namespace hexrun::cli::conform {

struct Generator {
  std::string
      op;  ///< The operator under test. A case is declined if the device takes no such node.
  std::function<Name(CaseBuilder&)> write;  ///< Returns the last output.
  int weight = 1;                           ///< This multiplies --count.
  std::string name = op;
  bool is_timed = false;         ///< A timed generator has one case, of one shape.
  std::filesystem::path folder;  ///< A vendor's case is read from here, and not written.
};

using Generators = std::vector<Generator>;

Generators all_generators();

Generators elementwise_generators();
Generators indexing_generators();
Generators timed_layer_generators();
Generators data_movement_generators();
Generators fusion_pattern_generators();
Generators language_generators();
Generators matmul_generators();
Generators reduction_generators();
Generators int8_generators();
Generators conv_pool_generators();

/// Picks mostly f32, and otherwise integers or booleans.
ValueRange any_value_range(CaseBuilder& builder);

/// The range of weights that keeps a sum of this many terms near 1.
ValueRange weight_range(int64_t terms);

/// A 3 by 3 or a pointwise convolution with a bias, which keeps its input's size.
Name same_size_conv(CaseBuilder& builder, const Name& x, int64_t in_channels, int64_t out_channels,
                    int64_t groups = 1);

}  // namespace hexrun::cli::conform
