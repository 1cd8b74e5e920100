#include "conform/generators/generators.hpp"

namespace hexrun::cli::conform {

Generators all_generators() {
  Generators all;
  for (const auto family :
       {elementwise_generators, data_movement_generators, indexing_generators, reduction_generators,
        conv_pool_generators, matmul_generators, language_generators, fusion_pattern_generators,
        int8_generators, timed_layer_generators}) {
    std::ranges::move(family(), std::back_inserter(all));
  }
  return all;
}

}  // namespace hexrun::cli::conform
